#include "array/memory_use.h"
#include "commands.h"
#include "execution/thread_pool.h"
#include "ops/declarable/kernel.h"
#include "ops/declarable/registry.h"
#include "stack.h"
#include "staging.h"

namespace sd::jni {
namespace {

void describeProcessor(Call& call) {
  withEnoughStack([&] {
    call.putText(toString(bestIsa()));
    call.put(ThreadPool::instance().size());
  });
}

void listHelpers(Call& call) {
  call.put(std::ssize(ops::installedHelpers()));
  for (const ops::Helper* helper : ops::installedHelpers()) call.putText(helper->name());
}

void loadHelpers(Call& call) {
  onLargeStack([&] {
    for (const ops::Helper* helper : ops::installedHelpers()) call.putText(helper->describe());
  });
}

void listOps(Call& call) {
  call.put(std::ssize(ops::allOps()));
  for (const ops::OpDef* op : ops::allOps()) {
    call.putText(op->name);
    call.putText(op->summary);
  }
}

}  // namespace

std::span<const Command> libraryCommands() {
  static constexpr Command kCommands[] = {
      {"DESCRIBE_PROCESSOR", describeProcessor},
      {"LIST_HELPERS", listHelpers},
      {"LOAD_HELPERS", loadHelpers},
      {"LIST_OPS", listOps},
      {"ALLOCATED_BYTES", [](Call& call) { call.put(allocatedBytes()); }},
      {"SET_MEMORY_LIMIT", [](Call& call) { call.put(setMemoryLimit(call.integer())); }},
      {"RELEASE_STAGING", [](Call&) { releaseStaging(); }},
      {"FREE", [](Call& call) { freeObject(call.integer()); }},
  };
  return kCommands;
}

}  // namespace sd::jni
