#include "helpers/library/library_helper.h"

#include <dlfcn.h>

#include <cstdlib>

namespace sd::library {
namespace {

// With its final slash.
std::string engineFolder() {
  Dl_info engine{};
  dladdr(reinterpret_cast<void*>(&engineFolder), &engine);
  const std::string path = engine.dli_fname;
  return path.substr(0, path.rfind('/') + 1);
}

// The libraries choose their instructions once per process, so a call cannot hold them to fewer.
bool isCapped(Isa isa) {
  static const bool byVariable = [] {
    const char* cap = std::getenv("SPINDLE_MAX_ISA");
    return cap != nullptr && *cap != 0;
  }();
  return byVariable || isa != bestIsa();
}

}  // namespace

const void* LibraryHelper::table() const {
  std::call_once(loaded_, [this] {
    void* module = dlopen(formatText("{}libspindle_{}.so", engineFolder(), name_).c_str(), RTLD_NOW | RTLD_LOCAL);
    void* entry = module != nullptr ? dlsym(module, formatText("spindle_{}_v1", name_).c_str()) : nullptr;
    if (entry != nullptr) table_ = reinterpret_cast<const void* (*)()>(entry)();
    if (table_ == nullptr)
      failure_ = formatText("missing: {}", entry == nullptr ? dlerror() : "the library did not start");
  });
  return table_;
}

std::string LibraryHelper::describe() const {
  return table() != nullptr ? *static_cast<const char* const*>(table()) : failure_;
}

Binding LibraryHelper::bind(BindContext& context) const {
  const auto found = kernels_.find(&context.call().def);
  if (found == kernels_.end()) return Declined{"no kernel for this op"};
  if (isCapped(context.isa())) return Declined{"the instruction set is capped"};
  return found->second(context);
}

}  // namespace sd::library
