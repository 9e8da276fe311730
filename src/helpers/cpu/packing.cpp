#include "ops/declarable/packing.h"

#include <cstring>

#include "execution/thread_pool.h"
#include "helpers/cpu/block_loop.h"
#include "helpers/cpu/kernel_table.h"
#include "helpers/cpu/simd/elementwise_routines.h"
#include "helpers/cpu/simd/packing_routines.h"

namespace sd::cpu {
namespace {

constexpr Declined kNoRoutine{"no routine for these types"};
// Bytes per thread from which moving them gains from being shared.
constexpr int64_t kGrainBytes = 32 << 10;

// Equal packs, or a single pixel: the scalars keep their order, and zeros may follow them.
Binding bindInOrder(const BindContext& context, const ops::PackingProblem& p) {
  const TensorDesc from = TensorDesc::dense({context.input(0).dtype, {context.input(0).length()}});
  const TensorDesc to = TensorDesc::dense({p.result.dtype, from.shape});
  BlockLoop loop = copyLoop(to, to, context.isa(), context.threads());
  if (from.dtype != to.dtype) {
    BlockRoutine* cast = castRoutine(context.isa(), from.dtype, to.dtype);
    if (cast == nullptr) return kNoRoutine;
    loop = BlockLoop(std::array{&to, &from});
    loop.schedule(cast, context.threads());
  }
  return Kernel{"cpu/packing", [loop, filled = to.bytes(), bytes = p.result.bytes()](const RunContext& run) {
                  loop.run({run.outputs[0], run.inputs[0]});
                  std::memset(run.outputs[0] + filled, 0, bytes - filled);
                }};
}

Binding bindPacking(BindContext& context) {
  const auto p = ops::PackingProblem::from(context.call());
  context.requireInput(0, denseStrides(context.input(0).shape));
  context.requireOutput(0, denseStrides(p.result.shape));
  if (p.inputPack == p.outputPack || p.pixels == 1) return bindInOrder(context, p);
  const DataType fromType = context.input(0).dtype;
  PackingRoutine* routine = packingRoutine(context.isa(), fromType, p.result.dtype, p.inputPack, p.outputPack);
  if (routine == nullptr) return kNoRoutine;

  const int64_t wide = std::max(p.inputPack, p.outputPack);
  const int64_t groups = ceilDiv(p.length, wide);
  const int64_t groupBytes = p.pixels * wide * sizeOf(p.result.dtype);
  // Planes are cut, between cache lines, only if there are too few groups to share out.
  const int64_t wanted = groups % context.threads() == 0 || groups >= 16 * context.threads() ? 1 : context.threads();
  const int64_t piece = roundUp(ceilDiv(p.pixels, wanted), kCacheLineBytes);
  const int64_t pieces = ceilDiv(p.pixels, piece);
  return Kernel{"cpu/packing", [=, threads = context.threads()](const RunContext& run) {
                  parallelRanges(
                      groups * pieces, ceilDiv(kGrainBytes * pieces, groupBytes), threads,
                      [&](int64_t begin, int64_t end, int) {
                        while (begin < end) {
                          const int64_t group = begin % groups;
                          const int64_t count = std::min(groups - group, end - begin);
                          const int64_t pixel = begin / groups * piece;
                          const int64_t first = group * wide * p.pixels;
                          routine({run.inputs[0] + (first + pixel * p.inputPack) * sizeOf(fromType),
                                   run.outputs[0] + (first + pixel * p.outputPack) * sizeOf(p.result.dtype), p.pixels,
                                   std::min(piece, p.pixels - pixel), count, (p.length - group * wide) / p.inputPack});
                          begin += count;
                        }
                      });
                }};
}

}  // namespace

void addPackingKernels(KernelTable& table) { table[&ops::packing::kDef] = bindPacking; }

}  // namespace sd::cpu
