#include "ops/declarable/scatter.h"

#include <cstring>

#include "execution/thread_pool.h"
#include "helpers/cpu/block_loop.h"
#include "helpers/cpu/kernel_table.h"
#include "helpers/cpu/simd/elementwise_routines.h"
#include "ops/declarable/assembly.h"

namespace sd::cpu {
namespace {

using ops::ScatterMode;
using ops::ScatterProblem;

// Threads share out the slices of x rather than the updates, so each slice takes its updates in order.
struct Scatter {
  using Apply = void (Scatter::*)(const RunContext&, int64_t, int64_t) const;

  ScatterProblem problem;
  int64_t sliceBytes;
  BlockRoutine* combine;
  BlockLayout layout;

  // Lists each update's slice in the scratch memory, so a bad index fails before anything is written.
  template <typename Index>
  void locate(const RunContext& run) const {
    const Index* index = run.input<Index>(ScatterProblem::kIndices);
    auto* slices = reinterpret_cast<int64_t*>(run.scratch);
    const std::span<const int64_t> lengths(problem.indexed);
    for (int64_t i = 0, count = problem.updates; i < count; ++i) {
      int64_t slice = 0;
      for (const int64_t length : lengths) slice = slice * length + ops::normalizeIndex(*index++, length);
      slices[i] = slice;
    }
  }

  // Calls visit(target, update) for the updates of slices [begin, end).
  template <typename Visit>
  void forUpdates(const RunContext& run, int64_t begin, int64_t end, const Visit& visit) const {
    const auto* slices = reinterpret_cast<const int64_t*>(run.scratch);
    std::byte* result = run.outputs[0];
    std::byte* update = run.inputs[ScatterProblem::kUpdates];
    for (int64_t i = 0, count = problem.updates, bytes = sliceBytes; i < count; ++i, update += bytes) {
      if (slices[i] >= begin && slices[i] < end) visit(result + slices[i] * bytes, update);
    }
  }

  // A slice size that is known here turns the copy into one instruction.
  template <int64_t kBytes>
  void replace(const RunContext& run, int64_t begin, int64_t end) const {
    forUpdates(run, begin, end,
               [&](std::byte* to, const std::byte* from) { std::memcpy(to, from, kBytes != 0 ? kBytes : sliceBytes); });
  }

  template <typename T>
  void addElements(const RunContext& run, int64_t begin, int64_t end) const {
    forUpdates(run, begin, end, [](std::byte* to, const std::byte* from) {
      *reinterpret_cast<T*>(to) += *reinterpret_cast<const T*>(from);
    });
  }

  void combineSlices(const RunContext& run, int64_t begin, int64_t end) const {
    forUpdates(run, begin, end,
               [&](std::byte* to, std::byte* from) { combine(layout, {to, to, from}, 1, problem.sliceLength); });
  }

  // Null if there is no code for the type.
  Apply choose(DataType type) const {
    if (problem.mode == ScatterMode::Replace) {
      return sliceBytes == 4 ? &Scatter::replace<4> : sliceBytes == 8 ? &Scatter::replace<8> : &Scatter::replace<0>;
    }
    if (combine == nullptr) return nullptr;
    if (problem.mode != ScatterMode::Add || problem.sliceLength > 1 || sliceBytes < 4) return &Scatter::combineSlices;
    if (type == DataType::FLOAT32) return &Scatter::addElements<float>;
    if (type == DataType::DOUBLE) return &Scatter::addElements<double>;
    return sliceBytes == 4 ? &Scatter::addElements<uint32_t> : &Scatter::addElements<uint64_t>;
  }
};

Binding bindScatter(BindContext& context) {
  using enum Pairwise;
  // By ScatterMode; replacing needs none.
  constexpr Pairwise kFunctions[] = {Add, Add, Subtract, Multiply, Divide, Maximum, Minimum};
  // Every thread reads the whole list, which only long slices repay.
  constexpr int64_t kShortestSharedSlice = 64;
  const DataType indexType = context.input(ScatterProblem::kIndices).dtype;
  if (indexType != DataType::INT64 && indexType != DataType::INT32) return Declined{"the indices are not i64 or i32"};
  const ScatterProblem p = ScatterProblem::from(context.call());
  const DataType type = context.output().dtype;
  const int64_t bytes = sizeOf(type);
  const Scatter scatter{p,
                        p.sliceLength * bytes,
                        pairwiseRoutine(context.isa(), kFunctions[static_cast<int>(p.mode)], type),
                        {.columnSteps = {bytes, bytes, bytes}}};
  const Scatter::Apply apply = scatter.choose(type);
  if (apply == nullptr) return Declined{"no vector code for this type"};
  for (const size_t i : {ScatterProblem::kIndices, ScatterProblem::kUpdates}) {
    context.requireInput(i, denseStrides(context.input(i).shape));
  }
  context.requireOutput(0, denseStrides(context.output().shape));
  const bool shared = p.sliceLength >= kShortestSharedSlice && p.updates * p.sliceLength >= 2 * kCheapGrain;
  const auto run = [scatter, apply, indexType, slices = elementCount(p.indexed), parts = shared ? context.threads() : 1,
                    copy = copyLoop(context.input(0), context.output(), context.isa(), context.threads())](
                       const RunContext& arrays) {
    indexType == DataType::INT64 ? scatter.locate<int64_t>(arrays) : scatter.locate<int32_t>(arrays);
    if (arrays.outputs[0] != arrays.inputs[0]) copy.run({arrays.outputs[0], arrays.inputs[0]});
    parallelFor(parts, parts, [&](int64_t part, int /*slot*/) {
      (scatter.*apply)(arrays, slices * part / parts, slices * (part + 1) / parts);
    });
  };
  return Kernel{
      .name = "cpu/scatter", .run = run, .scratchBytes = p.updates * sizeOf(DataType::INT64), .inPlaceInputs = 1};
}

}  // namespace

void addScatterKernels(KernelTable& table) {
  for (const ops::OpDef* op :
       {&ops::scatter_upd::kDef, &ops::scatter_add::kDef, &ops::scatter_sub::kDef, &ops::scatter_mul::kDef,
        &ops::scatter_div::kDef, &ops::scatter_max::kDef, &ops::scatter_min::kDef, &ops::scatter_nd_update::kDef}) {
    table[op] = bindScatter;
  }
}

}  // namespace sd::cpu
