#include "ops/declarable/recurrent.h"

#include "blas/panels.h"
#include "execution/thread_pool.h"
#include "helpers/cpu/kernel_table.h"
#include "helpers/cpu/packed_input.h"
#include "helpers/cpu/simd/sequence_routines.h"

namespace sd::cpu {
namespace {

using enum ops::RecurrentArgs::Input;

// Directions and groups of sequences never meet, so each is a task that takes all of its steps with no barrier between
// them. Where there are too few of those, the threads share each step's product, and each keeps its panels in cache.
class Recurrent {
 public:
  Recurrent(BindContext& context, const ops::RecurrentProblem& problem)
      : p_(problem),
        width_(p_.gates * p_.units),
        resetsFirst_(p_.gates == 3 && !p_.variant),
        early_(blas::gemmKernel<float>(context.isa()), p_.units, resetsFirst_ ? 2 * p_.units : width_),
        late_(early_.kernel(), p_.units, p_.units),
        packedElements_(roundUp(early_.elements() + (resetsFirst_ ? late_.elements() : 0), 16)),
        weights_(pack(context)),
        routines_(sequenceRoutines(context.isa())),
        threads_(context.threads()) {
    for (size_t i = 0; i <= kPeepholes; ++i) given_[i] = context.call().has(i);
    // Fewer rows leave the weights' traffic, which each group repeats, as the whole cost.
    constexpr int64_t kFewestRows = 4;
    // Multiply-adds that repay a fork and join.
    constexpr int64_t kSharedStep = 1 << 16;
    groups_ = std::clamp<int64_t>(p_.batch / kFewestRows, 1, ceilDiv(threads_, p_.directions));
    sharesSteps_ = groups_ * p_.directions == 1 && p_.batch * width_ * p_.units >= kSharedStep;
  }

  int64_t scratchBytes() const { return weights_.scratchBytes() + p_.directions * p_.batch * (width_ + p_.units) * 4; }

  void operator()(const RunContext& run) const {
    for (int64_t b = 0; b < p_.batch; ++b) p_.checkedLength(lengthOf(run, b));
    const float* weights = weights_.get(run);
    const int64_t elements = p_.directions * p_.batch * p_.units;
    for (size_t state = 0; state < (p_.gates == 4 ? 2U : 1U); ++state) {
      float* to = run.output<float>(1 + state);
      given_[kHidden + state] ? std::copy_n(run.input<float>(kHidden + state), elements, to)
                              : std::fill_n(to, elements, 0.0F);
    }
    parallelFor(p_.directions * groups_, threads_, [&](int64_t task, int /*slot*/) {
      const int64_t group = task % groups_;
      takeSteps(run, weights, task / groups_, {p_.batch * group / groups_, p_.batch * (group + 1) / groups_});
    });
  }

 private:
  PackedInput pack(BindContext& context) const {
    const auto fill = [early = early_, late = late_, p = p_, twoParts = resetsFirst_, step = packedElements_](
                          const float* from, float* to) {
      for (int64_t d = 0; d < p.directions; ++d, from += p.gates * p.units * p.units, to += step) {
        early.packAll({from, 1, p.units}, to, 1);
        if (twoParts) late.packAll({from + 2 * p.units * p.units, 1, p.units}, to + early.elements(), 1);
      }
    };
    return {context, kWeights, formatText("recurrent {} {}", resetsFirst_, context.isa()),
            p_.directions * packedElements_, fill};
  }

  int64_t lengthOf(const RunContext& run, int64_t sequence) const {
    return given_[kLengths] ? run.input<int32_t>(kLengths)[sequence] : p_.steps;
  }

  void multiply(const blas::Panels<float>& panels, const float* packed, const float* from, int64_t rows,
                const float* bias, float* to) const {
    const blas::Product<float> product{.a = from,
                                       .aRowStride = p_.units,
                                       .rows = rows,
                                       .depth = p_.units,
                                       .c = to,
                                       .cStride = width_,
                                       .epilogue = {.bias = bias}};
    const int64_t parts = sharesSteps_ ? std::min<int64_t>(threads_, panels.count()) : 1;
    parallelFor(parts, threads_, [&](int64_t part, int /*slot*/) {
      panels.multiply(product, packed, {panels.count() * part / parts, panels.count() * (part + 1) / parts});
    });
  }

  void takeSteps(const RunContext& run, const float* weights, int64_t direction, blas::Range sequences) const {
    const int64_t units = p_.units;
    const int64_t rows = sequences.size();
    const int64_t first = direction * p_.batch + sequences.begin;
    const float* packed = weights + direction * packedElements_;
    const float* bias = given_[kBias] ? run.input<float>(kBias) + direction * width_ : nullptr;
    const float* peepholes = given_[kPeepholes] ? run.input<float>(kPeepholes) + direction * 3 * units : nullptr;
    float* recalled = weights_.remainingScratch(run) + first * (width_ + units);
    float* kept = recalled + rows * width_;
    float* hidden = run.output<float>(1) + first * units;
    for (int64_t step = 0; step < p_.steps; ++step) {
      const auto timeOf = [&](int64_t row) { return p_.timeOf(direction, step, lengthOf(run, sequences.begin + row)); };
      const auto inputOf = [&](int64_t row) {
        return run.input<float>(kX) +
               ((timeOf(row) * p_.batch + sequences.begin + row) * p_.directions + direction) * width_;
      };
      multiply(early_, packed, hidden, rows, bias, recalled);
      if (resetsFirst_) {
        for (int64_t r = 0; r < rows; ++r)
          routines_.gruReset(inputOf(r), recalled + r * width_, units, hidden + r * units, kept + r * units);
        multiply(late_, packed + early_.elements(), kept, rows, bias != nullptr ? bias + 2 * units : nullptr,
                 recalled + 2 * units);
      }
      for (int64_t r = 0; r < rows; ++r) {
        float* y = run.output<float>() + (timeOf(r) * p_.directions * p_.batch + first + r) * units;
        if (step >= lengthOf(run, sequences.begin + r)) {
          std::fill_n(y, units, 0.0F);
          continue;
        }
        const float* sums = recalled + r * width_;
        float* h = hidden + r * units;
        if (p_.gates == 1) routines_.rnnStep(inputOf(r), sums, units, h);
        if (p_.gates == 3) routines_.gruStep(inputOf(r), sums, units, p_.variant, h);
        if (p_.gates == 4)
          routines_.lstmStep(inputOf(r), sums, units, peepholes, h, run.output<float>(2) + (first + r) * units);
        std::copy_n(h, units, y);
      }
    }
  }

  ops::RecurrentProblem p_;
  int64_t width_;
  /// A GRU that resets its state before the candidate's product needs that product apart, from the late panels.
  bool resetsFirst_;
  blas::Panels<float> early_;
  blas::Panels<float> late_;
  int64_t packedElements_;
  PackedInput weights_;
  SequenceRoutines routines_;
  int threads_;
  bool given_[kPeepholes + 1] = {};
  int64_t groups_;
  bool sharesSteps_;
};

Binding bindRecurrent(BindContext& context) {
  const ops::OpCall& call = context.call();
  const auto p = ops::RecurrentProblem::from(call);
  if (call.input(kX).dtype != DataType::FLOAT32) return Declined{"the type is not f32"};
  if (!p.hasUsualFunctions || p.clip > 0 || (p.gates == 4 && p.variant)) {
    return Declined{"it has unusual activations, clipping or coupled gates"};
  }
  if (call.has(kLengths) && call.input(kLengths).dtype != DataType::INT32) return Declined{"the lengths are not i32"};
  if (context.isConstant(kWeights) && !call.input(kWeights).isDense())
    return Declined{"the weights are not in c order"};
  requireCOrder(context, p.gates == 4 ? 3 : 2);
  Recurrent layer(context, p);
  Kernel kernel{
      .name = "cpu/recurrent", .scratchBytes = layer.scratchBytes(), .flops = 2 * call.input(kX).length() * p.units};
  kernel.run = std::move(layer);
  return kernel;
}

}  // namespace

void addRecurrentKernels(KernelTable& table) {
  for (const ops::OpDef* op : {&ops::rnn_steps::kDef, &ops::gru_steps::kDef, &ops::lstm_steps::kDef})
    table[op] = bindRecurrent;
}

}  // namespace sd::cpu
