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

Binding bindLinearAttention(BindContext& context) {
  using enum ops::LinearAttentionArgs::Input;
  const ops::OpCall& call = context.call();
  for (size_t i = 0; i < call.inputs.size(); ++i) {
    if (call.has(i) && call.input(i).dtype != DataType::FLOAT32) return Declined{"the type is not f32"};
  }
  requireCOrder(context, 2);
  const Shape& shape = call.input(kKeys).shape;
  // Empty for an input that is left out.
  const auto spread = [&](size_t i) { return call.has(i) ? context.input(i).broadcastTo(shape).strides : Strides(); };
  const LinearToken sizes{shape[3], call.input(kValues).shape[3], call.input(kQueries).shape[2] / shape[2],
                          static_cast<float>(ops::LinearAttentionArgs::from(call).scale)};
  const int64_t slotBytes = roundUp(sizes.depth * 4, kCacheLineBytes);
  const auto run = [shape, sizes, slotBytes, decay = spread(kDecay), beta = spread(kBeta), hasState = call.has(kState),
                    attend = sequenceRoutines(context.isa()).attendLinearly,
                    threads = context.threads()](const RunContext& arrays) {
    const int64_t heads = shape[2];
    const int64_t elements = sizes.depth * sizes.width;
    parallelFor(shape[0] * heads, threads, [&](int64_t task, int slot) {
      LinearToken t = sizes;
      t.state = arrays.output<float>(1) + task * elements;
      t.scratch = reinterpret_cast<float*>(arrays.scratch + slot * slotBytes);
      t.decayStep = decay.empty() ? 0 : decay[3];
      hasState ? std::copy_n(arrays.input<float>(kState) + task * elements, elements, t.state)
               : std::fill_n(t.state, elements, 0.0F);
      for (int64_t token = 0; token < shape[1]; ++token) {
        const auto optional = [&](size_t i, const Strides& s) {
          return s.empty() ? nullptr
                           : arrays.input<float>(i) + task / heads * s[0] + token * s[1] + task % heads * s[2];
        };
        const int64_t row = (task / heads * shape[1] + token) * heads + task % heads;
        t.queries = arrays.input<float>(kQueries) + row * t.group * t.depth;
        t.key = arrays.input<float>(kKeys) + row * t.depth;
        t.value = arrays.input<float>(kValues) + row * t.width;
        t.decay = optional(kDecay, decay);
        t.beta = optional(kBeta, beta);
        t.results = arrays.output<float>() + row * t.group * t.width;
        attend(t);
      }
    });
  };
  return Kernel{"cpu/linear_attention", run, context.threads() * slotBytes};
}

}  // namespace

void addTransformerKernels(KernelTable& table) {
  table.insert({{&ops::rotary_embedding::kDef, withNarrowTypes<bindRotary>},
                {&ops::additive_mask::kDef, bindAdditiveMask},
                {&ops::linear_attention::kDef, bindLinearAttention}});
}

}  // namespace sd::cpu
