#include "ops/declarable/transformer.h"

#include "execution/thread_pool.h"
#include "helpers/cpu/block_loop.h"
#include "helpers/cpu/kernel_table.h"
#include "helpers/cpu/simd/sequence_routines.h"
#include "helpers/cpu/widened.h"

namespace sd::cpu {
namespace {

Binding bindRotary(BindContext& context) {
  if (context.input(0).dtype != DataType::FLOAT32) return Declined{"the type is not f32"};
  if (context.input(0).strides[3] != 1) context.requireInput(0, denseStrides(context.input(0).shape));
  if (context.output().strides[3] != 1) context.requireOutput(0, denseStrides(context.output().shape));
  for (const size_t i : {1, 2}) context.requireInput(i, denseStrides(context.input(i).shape));
  const TensorDesc& x = context.input(0);
  const int64_t pairs = context.input(1).shape.back();
  const auto run = [x, out = context.output().strides,
                    angles = context.input(1).broadcastTo({x.shape[0], x.shape[1], pairs}).strides, pairs,
                    interleaved = context.call().args.b(0, false), rotate = sequenceRoutines(context.isa()).rotate,
                    threads = context.threads()](const RunContext& arrays) {
    const int64_t grain = ceilDiv(kCheapGrain, x.shape[2] * x.shape[3]);
    parallelRanges(x.shape[0] * x.shape[1], grain, threads, [&](int64_t begin, int64_t end, int /*slot*/) {
      for (int64_t token = begin; token < end; ++token) {
        const auto offset = [&](const Strides& s) { return token / x.shape[1] * s[0] + token % x.shape[1] * s[1]; };
        const float* from = arrays.input<float>(0) + offset(x.strides);
        float* to = arrays.output<float>() + offset(out);
        const int64_t angle = offset(angles);
        for (int64_t head = 0; head < x.shape[2]; ++head, from += x.strides[2], to += out[2]) {
          rotate(from, arrays.input<float>(1) + angle, arrays.input<float>(2) + angle, pairs, interleaved, to);
          if (from != to) std::copy(from + 2 * pairs, from + x.shape[3], to + 2 * pairs);
        }
      }
    });
  };
  return Kernel{.name = "cpu/rotary", .run = run, .inPlaceInputs = 1};
}

Binding bindAdditiveMask(BindContext& context) {
  const DataType type = context.input(0).dtype;
  if (context.output().dtype != DataType::FLOAT32 || (type != DataType::FLOAT32 && type != DataType::BOOL)) {
    return Declined{"the types are not f32 or bool"};
  }
  requireCOrder(context);
  const int64_t given = context.input(0).shape.back();
  return Kernel{"cpu/mask", [type, given, rows = context.input(0).length() / given,
                             keys = context.output().shape.back(), threads = context.threads()](const RunContext& run) {
                  parallelRanges(rows, ceilDiv(kCheapGrain, keys), threads, [&](int64_t begin, int64_t end, int) {
                    constexpr float kNever = -std::numeric_limits<float>::infinity();
                    for (int64_t row = begin; row < end; ++row) {
                      float* to = run.output<float>() + row * keys;
                      if (type == DataType::FLOAT32) {
                        std::copy_n(run.input<float>(0) + row * given, given, to);
                      } else {
                        const uint8_t* flags = run.input<uint8_t>(0) + row * given;
                        std::transform(flags, flags + given, to, [](uint8_t flag) { return flag != 0 ? 0 : kNever; });
                      }
                      std::fill(to + given, to + keys, kNever);
                    }
                  });
                }};
}

}  // namespace

void addTransformerKernels(KernelTable& table) {
  table.insert({{&ops::rotary_embedding::kDef, withHalves<bindRotary>}, {&ops::additive_mask::kDef, bindAdditiveMask}});
}

}  // namespace sd::cpu
