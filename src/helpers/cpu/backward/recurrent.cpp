// Back through time. As in the forward kernel, each direction and group of sequences is a task with no barrier in it.
// It takes the steps again to find the gates, and then goes back.

#include "ops/declarable/recurrent.h"

#include "blas/panels.h"
#include "execution/thread_pool.h"
#include "helpers/cpu/backward/backward.h"
#include "helpers/cpu/backward/recurrent_routines.h"
#include "ops/declarable/backward.h"

namespace sd::cpu {
namespace {

using enum ops::RecurrentArgs::Input;
using G = ops::RecurrentGradient;

constexpr size_t forwardInput(size_t input) { return G::kForward + input; }

// Some of the recurrent weights' rows, packed for the state's product and for its gradient.
struct GateWeights {
  GateWeights(const blas::GemmKernel<float>& kernel, int64_t units, int64_t first, int64_t count)
      : units(units), first(first), forward(kernel, units, count), backward(kernel, count, units) {}

  int64_t backwardOffset() const { return roundUp(forward.elements(), kCacheLineBytes / kFloatSize); }
  int64_t elements() const { return backwardOffset() + roundUp(backward.elements(), kCacheLineBytes / kFloatSize); }
  void pack(const float* weights, float* packed, int threads) const {
    forward.packAll({weights + first * units, 1, units}, packed, threads);
    backward.packAll({weights + first * units, units, 1}, packed + backwardOffset(), threads);
  }

  int64_t units;
  int64_t first;
  blas::Panels<float> forward;
  blas::Panels<float> backward;
};

class ThroughTime {
 public:
  ThroughTime(const BindContext& context, const ops::RecurrentProblem& problem)
      : p_(problem),
        width_(p_.gates * p_.units),
        resetsFirst_(p_.gates == 3 && !p_.variant),
        early_(blas::gemmKernel<float>(context.isa()), p_.units, 0, resetsFirst_ ? 2 * p_.units : width_),
        late_(early_.forward.kernel(), p_.units, 2 * p_.units, p_.units),
        packedElements_(early_.elements() + (resetsFirst_ ? late_.elements() : 0)),
        routines_(&recurrentRoutines(context.isa())),
        threads_(context.threads()) {
    constexpr int64_t kFewestRows = 4;
    groups_ = std::clamp<int64_t>(p_.batch / kFewestRows, 1, ceilDiv(threads_, p_.directions));
    for (size_t i = 0; i < given_.size(); ++i) given_[i] = context.call().has(i);
  }

  int64_t scratchBytes() const {
    return p_.directions * (packedElements_ + (p_.steps + 2) * p_.batch * p_.units) * kFloatSize;
  }

  void operator()(const RunContext& run) const {
    for (int64_t b = 0; b < p_.batch; ++b) p_.checkedLength(lengthOf(run, b));
    for (int64_t d = 0; d < p_.directions; ++d) {
      const float* weights = run.input<float>(forwardInput(kWeights)) + d * width_ * p_.units;
      early_.pack(weights, packedOf(run, d), threads_);
      if (resetsFirst_) late_.pack(weights, packedOf(run, d) + early_.elements(), threads_);
    }
    const int64_t states = p_.directions * p_.batch * p_.units;
    copyOrClear(run, G::kDh, 0, states, run.output<float>(G::kHidden));
    copyOrClear(run, G::kDc, 0, states, run.output<float>(G::kCell));
    parallelFor(p_.directions * groups_, threads_, [&](int64_t task, int) {
      const int64_t group = task % groups_;
      const Task own{*this, run, task / groups_, {p_.batch * group / groups_, p_.batch * (group + 1) / groups_}};
      own.forward();
      own.backward();
    });
  }

 private:
  struct Task {
    const ThroughTime& layer;
    const RunContext& run;
    int64_t direction;
    blas::Range sequences;

    void forward() const {
      const ops::RecurrentProblem& p = layer.p_;
      const int64_t n = p.units;
      const int64_t firstState = (direction * p.batch + sequences.begin) * n;
      layer.copyOrClear(run, forwardInput(kHidden), firstState, sequences.size() * n, stateAt(0, sequences.begin));
      layer.copyOrClear(run, forwardInput(kCell), firstState, sequences.size() * n, cellAt(0, sequences.begin));
      for (int64_t step = 0; step < p.steps; ++step) {
        for (int64_t b = sequences.begin; b < sequences.end; ++b) {
          if (step >= layer.lengthOf(run, b)) std::fill_n(stateAt(step, b), n, 0.0F);
        }
        recall(layer.early_, 0, stateAt(step, sequences.begin), step);
        if (layer.resetsFirst_) {
          for (int64_t b = sequences.begin; b < sequences.end; ++b) layer.routines_->reset(rowAt(step, b));
          recall(layer.late_, layer.early_.elements(), rowAt(step, sequences.begin).inner, step);
        }
        forLiving(step, [&](const RecurrentRow& row, int64_t b) {
          layer.routines_->forward(row, p.gates, layer.resetsFirst_,
                                   step + 1 < p.steps ? stateAt(step + 1, b) : spareAt(b));
        });
      }
    }

    void backward() const {
      for (int64_t step = layer.p_.steps - 1; step >= 0; --step) {
        for (int64_t b = sequences.begin; b < sequences.end; ++b) {
          const RecurrentRow row = rowAt(step, b);
          if (step < layer.lengthOf(run, b)) {
            layer.routines_->backward(row, layer.p_.gates, layer.resetsFirst_);
          } else {
            for (float* gradient : {row.gates, row.dx}) std::fill_n(gradient, layer.width_, 0.0F);
          }
        }
        if (layer.resetsFirst_) {
          sendBack(layer.late_, layer.early_.elements(), step, spareAt(sequences.begin), false);
          forLiving(step, [&](const RecurrentRow& row, int64_t b) { layer.routines_->resetBackward(row, spareAt(b)); });
        }
        sendBack(layer.early_, 0, step, rowAt(step, sequences.begin).dh, true);
      }
    }

    void forLiving(int64_t step, FunctionRef<void(const RecurrentRow&, int64_t)> visit) const {
      for (int64_t b = sequences.begin; b < sequences.end; ++b) {
        if (step < layer.lengthOf(run, b)) visit(rowAt(step, b), b);
      }
    }

    void recall(const GateWeights& weights, int64_t offset, const float* from, int64_t step) const {
      const size_t bias = forwardInput(kBias);
      weights.forward.multiply(
          {.a = from,
           .aRowStride = weights.units,
           .rows = sequences.size(),
           .depth = weights.units,
           .c = rowAt(step, sequences.begin).gates + weights.first,
           .cStride = layer.width_,
           .epilogue = {.bias = layer.given_[bias] ? run.input<float>(bias) + direction * layer.width_ + weights.first
                                                   : nullptr}},
          layer.packedOf(run, direction) + offset, {0, weights.forward.count()});
    }

    void sendBack(const GateWeights& weights, int64_t offset, int64_t step, float* to, bool adds) const {
      weights.backward.multiply({.a = rowAt(step, sequences.begin).gates + weights.first,
                                 .aRowStride = layer.width_,
                                 .rows = sequences.size(),
                                 .depth = weights.backward.depth(),
                                 .c = to,
                                 .cStride = weights.units,
                                 .epilogue = {.addend = adds ? to : nullptr, .addendRowStride = weights.units}},
                                layer.packedOf(run, direction) + offset + weights.backwardOffset(),
                                {0, weights.backward.count()});
    }

    int64_t indexOf(int64_t step, int64_t b) const { return (direction * layer.p_.steps + step) * layer.p_.batch + b; }
    float* stateAt(int64_t step, int64_t b) const {
      return run.output<float>(G::kStates) + indexOf(step, b) * layer.p_.units;
    }
    // Each direction has a cell before every step and after the last, and a spare row.
    float* cellAt(int64_t step, int64_t b) const {
      return layer.packedOf(run, layer.p_.directions) +
             (indexOf(step, b) + 2 * direction * layer.p_.batch) * layer.p_.units;
    }
    float* spareAt(int64_t b) const { return cellAt(layer.p_.steps + 1, b); }

    RecurrentRow rowAt(int64_t step, int64_t b) const {
      const ops::RecurrentProblem& p = layer.p_;
      const int64_t time = p.timeOf(direction, step, layer.lengthOf(run, b));
      const int64_t input = ((time * p.batch + b) * p.directions + direction) * layer.width_;
      const int64_t state = (direction * p.batch + b) * p.units;
      return {p.units,
              run.input<float>(forwardInput(kX)) + input,
              run.output<float>(G::kSums) + indexOf(step, b) * layer.width_,
              stateAt(step, b),
              cellAt(step, b),
              layer.resetsFirst_ ? run.output<float>(G::kKept) + indexOf(step, b) * p.units : cellAt(step + 1, b),
              run.input<float>(G::kDy) + time * p.directions * p.batch * p.units + state,
              run.output<float>(G::kHidden) + state,
              run.output<float>(G::kCell) + state,
              run.output<float>(G::kX) + input};
    }
  };

  int64_t lengthOf(const RunContext& run, int64_t sequence) const {
    return given_[forwardInput(kLengths)] ? run.input<int32_t>(forwardInput(kLengths))[sequence] : p_.steps;
  }
  float* packedOf(const RunContext& run, int64_t direction) const {
    return reinterpret_cast<float*>(run.scratch) + direction * packedElements_;
  }
  void copyOrClear(const RunContext& run, size_t input, int64_t first, int64_t count, float* to) const {
    given_[input] ? std::copy_n(run.input<float>(input) + first, count, to) : std::fill_n(to, count, 0.0F);
  }

  ops::RecurrentProblem p_;
  int64_t width_;
  bool resetsFirst_;
  GateWeights early_;
  GateWeights late_;
  int64_t packedElements_;
  const RecurrentRoutines* routines_;
  int threads_;
  int64_t groups_;
  std::array<bool, forwardInput(kPeepholes)> given_{};
};

}  // namespace

Binding bindRecurrentGradient(BindContext& context) {
  const ops::OpCall forward = ops::recurrentCall(context.call());
  const auto p = ops::RecurrentProblem::from(forward);
  if (context.input(0).length() == 0) return Declined{"there are no steps"};
  if (!p.hasUsualFunctions || p.clip > 0 || forward.has(kPeepholes) || (p.gates == 4 && p.variant)) {
    return Declined{"it has unusual activations, clipping, peepholes or coupled gates"};
  }
  if (forward.has(kLengths) && forward.input(kLengths).dtype != DataType::INT32)
    return Declined{"the lengths are not i32"};
  requireCOrder(context, G::kOutputs);
  const ThroughTime layer(context, p);
  return Kernel{.name = "cpu/recurrent-gradient",
                .run = layer,
                .scratchBytes = layer.scratchBytes(),
                .flops = 4 * forward.input(kX).length() * p.units};
}

}  // namespace sd::cpu
