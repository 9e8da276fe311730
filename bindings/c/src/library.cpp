#include "array/memory_use.h"
#include "common/options.h"
#include "handles.h"
#include "ops/declarable/kernel.h"

using namespace sd;
using namespace sd::c;

static_assert(SPINDLE_INTERNAL_ERROR == static_cast<int>(bindings::Status::Internal));

// A plain array, so that recording a failure cannot fail.
static thread_local char lastError[4096];

spindle_status sd::c::recordFailure() noexcept {
  const bindings::Failure failure = bindings::currentFailure();
  lastError[std::string_view(failure.message).copy(lastError, sizeof(lastError) - 1)] = 0;
  return static_cast<spindle_status>(failure.status);
}

const graph::ModelOptions& sd::c::optionsOrDefaults(const spindle_options* options) {
  static const graph::ModelOptions kDefaults;
  return options != nullptr ? *options : kDefaults;
}

const char* spindle_version() { return SPINDLE_VERSION; }
const char* spindle_last_error() { return lastError; }
int64_t spindle_allocated_bytes() { return allocatedBytes(); }

spindle_status spindle_set_memory_limit(int64_t bytes, int64_t* previous) {
  return guarded([&] {
    const int64_t before = setMemoryLimit(bytes);
    if (previous != nullptr) *previous = before;
  });
}

spindle_status spindle_isa(const char** name) {
  return produce(name, [] {
    static const std::string best(toString(bestIsa()));
    return best.c_str();
  });
}

size_t spindle_helper_count() { return ops::installedHelpers().size(); }

spindle_status spindle_helper_at(size_t index, const char** name, const char** description) {
  return guarded([&] {
    using Texts = std::pair<std::string, std::string>;
    static const std::vector<Texts> helpers = [] {
      std::vector<Texts> all;
      for (const ops::Helper* helper : ops::installedHelpers()) all.emplace_back(helper->name(), helper->describe());
      return all;
    }();
    const Texts& texts = entryAt<Texts>(helpers, index);
    required(name, "name");
    required(description, "description") = texts.second.c_str();
    *name = texts.first.c_str();
  });
}

spindle_status spindle_options_create(spindle_options** out) {
  return produce(out, [] { return new spindle_options{}; });
}

spindle_status spindle_options_set(spindle_options* options, const char* key, const char* value) {
  return guarded([&] {
    bindings::setOption(required(options, "options"), requiredText(key, "key"), requiredText(value, "value"));
  });
}

void spindle_options_release(spindle_options* options) { delete options; }
