#include "commands.h"
#include "formats/array_files.h"
#include "ops/declarable/declarable_op.h"
#include "ops/declarable/registry.h"
#include "stack.h"

namespace sd::jni {
namespace {

void runOp(Call& call) {
  const ops::DeclarableOp op(*ops::allOps()[call.integer()]);
  const ops::OpArgs args = call.args();
  const auto inputs = call.inputs();
  withEnoughStack([&] {
    static const ops::KernelOptions kDefaults;
    const std::vector<NDArray> results = op.evaluate(inputs.pointers, args, kDefaults);
    call.put(std::ssize(results));
    for (const NDArray& result : results) call.putArray(result);
  });
}

void runOpInto(Call& call) {
  const ops::DeclarableOp op(*ops::allOps()[call.integer()]);
  const ops::OpArgs args = call.args();
  const auto inputs = call.inputs();
  const auto outputs = call.outputs(/*readsOldContents=*/op.def().accumulatorInput != nullptr);
  withEnoughStack([&] { op.execute(inputs.pointers, outputs.pointers, args); });
}

void assign(Call& call) {
  const NDArray source = call.array();
  auto targets = call.outputs(/*readsOldContents=*/false);
  withEnoughStack([&] {
    NDArray& target = targets.arrays[0];
    // The op has fast kernels, and NDArray::assign() converts.
    const bool isPlainCopy = source.dataType() == target.dataType() && source.shape() == target.shape();
    isPlainCopy ? ops::copy().execute({&source}, {&target}) : void(target.assign(source));
  });
}

// Views are worked out on an array of bytes that is never read.
NDArray layoutOf(Call& call) {
  static constexpr int8_t kNeverRead = 0;
  return NDArray::borrow(&kNeverRead, {{DataType::INT8, call.integers()}, call.integers()});
}

void putLayout(Call& call, const TensorDesc& desc, int64_t offset = 0) {
  call.putIntegers(desc.shape);
  call.putIntegers(desc.strides);
  call.put(offset);
}

void permute(Call& call) {
  const NDArray array = layoutOf(call);
  putLayout(call, array.desc().permuted(call.integers()));
}

void broadcast(Call& call) {
  const NDArray array = layoutOf(call);
  putLayout(call, array.desc().broadcastTo(call.integers()));
}

void slice(Call& call) {
  const NDArray array = layoutOf(call);
  const SmallVector<int64_t> range = call.integers();
  const NDArray part = array.slice(range[0], range[1], range[2], range[3]);
  putLayout(call, part.desc(), part.buffer() - array.buffer());
}

void reshape(Call& call) {
  const NDArray array = layoutOf(call);
  const std::optional<TensorDesc> desc = array.desc().reshaped(call.integers());
  call.put(desc ? 1 : 0);
  if (desc) putLayout(call, *desc);
}

void print(Call& call) {
  const NDArray array = call.array();
  withEnoughStack([&] { call.putText(toString(array)); });
}

void loadArray(Call& call) {
  const std::filesystem::path path = call.text();
  onLargeStack([&] { call.putArray(formats::loadArray(path)); });
}

void saveArray(Call& call) {
  const NDArray array = call.array();
  const std::filesystem::path path = call.text();
  onLargeStack([&] { formats::saveArray(array, path); });
}

}  // namespace

std::span<const Command> arrayCommands() {
  static constexpr Command kCommands[] = {
      {"RUN_OP", runOp},         {"RUN_OP_INTO", runOpInto}, {"ASSIGN", assign},   {"PERMUTE", permute},
      {"BROADCAST", broadcast},  {"SLICE", slice},           {"RESHAPE", reshape}, {"PRINT", print},
      {"LOAD_ARRAY", loadArray}, {"SAVE_ARRAY", saveArray},
  };
  return kCommands;
}

}  // namespace sd::jni
