#include "formats/onnx/term.h"
#include "ops/declarable/indexing.h"
#include "ops/declarable/normalization.h"
#include "ops/declarable/pairwise.h"
#include "ops/declarable/reductions.h"
#include "ops/declarable/unary.h"

namespace sd::formats::onnx {
namespace {

void outputLoss(NodeReader& node, Term logarithms) {
  Term labels = input(node, 1).cast(DataType::INT64);
  const Term counted = node.has("ignore_index")
                           ? labels.apply<ops::not_equals>({labels.vector({node.integer("ignore_index")}).reshape({})})
                           : Term();
  const auto whereCounted = [&](Term x) { return counted ? counted.choose(x, x.scalar(0)) : x; };
  labels = whereCounted(labels);
  const Term picked =
      logarithms.apply<ops::gather_elements>({labels.expand({1})}, {.iArgs = {1}}).squeeze({1}).widened();
  const Term classWeights = optionalInput(node, 2);
  const Term weights = classWeights ? classWeights.gather(labels).widened() : picked.scalar(1).fill({labels.sizes()});
  Term loss = whereCounted((picked * weights).apply<ops::neg>());
  enum class Reduction { Mean, Sum, None };
  const auto reduction = node.choice<Reduction>(
      "reduction", {{"mean", Reduction::Mean}, {"sum", Reduction::Sum}, {"none", Reduction::None}});
  if (reduction != Reduction::None) loss = loss.reduce<ops::reduce_sum>();
  if (reduction == Reduction::Mean) loss = loss / whereCounted(weights).reduce<ops::reduce_sum>();
  loss.castLike(logarithms).output();
}

void negativeLogLikelihood(NodeReader& node) { outputLoss(node, input(node, 0)); }

void softmaxCrossEntropy(NodeReader& node) {
  const Term logarithms = input(node, 0).apply<ops::log_softmax>({}, ops::SoftmaxArgs{1}.encode());
  outputLoss(node, logarithms);
  logarithms.output(1);
}

// What an optimiser knows of one tensor. The gradient includes that of the norm's penalty.
struct Update {
  Term rate;
  Term step;
  Term x;
  Term gradient;
  std::vector<Term> state;
};

// The inputs are the rate and the step, all tensors, all gradients, and each kind of state for all. `advance` changes
// the tensor and its state, which are the outputs.
void optimise(NodeReader& node, size_t states, FunctionRef<void(Update&)> advance) {
  const size_t given = node.inputs().size();
  const size_t count = given < 2 ? 0 : (given - 2) / (2 + states);
  if (count == 0 || given != 2 + count * (2 + states)) throw badFile("it cannot have {} inputs", given);
  for (size_t i = 0; i < count; ++i) {
    const Term x = input(node, 2 + i);
    Update update{input(node, 0).castLike(x), input(node, 1).castLike(x), x,
                  input(node, 2 + count + i) + x * node.real("norm_coefficient", 0)};
    for (size_t s = 0; s < states; ++s) update.state.push_back(input(node, 2 + (2 + s) * count + i));
    advance(update);
    update.x.output(i);
    for (size_t s = 0; s < states; ++s) update.state[s].output((1 + s) * count + i);
  }
}

void adagrad(NodeReader& node) {
  optimise(node, 1, [&](Update& u) {
    const Term rate = u.rate / (1 + u.step * node.real("decay_factor", 0));
    u.state[0] = u.state[0] + u.gradient * u.gradient;
    u.x = u.x - rate * u.gradient / (u.state[0].apply<ops::sqrt>() + node.real("epsilon", 1e-6F));
  });
}

void adam(NodeReader& node) {
  const double alpha = node.real("alpha", 0.9F);
  const double beta = node.real("beta", 0.999F);
  optimise(node, 2, [&](Update& u) {
    const auto warmth = [&](double decay) { return 1 - u.x.scalar(decay).apply<ops::Pow>({u.step}); };
    const Term rate = (u.step > 0).choose(u.rate * warmth(beta).apply<ops::sqrt>() / warmth(alpha), u.rate);
    u.state[0] = alpha * u.state[0] + (1 - alpha) * u.gradient;
    u.state[1] = beta * u.state[1] + (1 - beta) * u.gradient * u.gradient;
    u.x = u.x - rate * u.state[0] / (u.state[1].apply<ops::sqrt>() + node.real("epsilon", 1e-6F));
    u.x = u.x * (1.0 - node.real("norm_coefficient_post", 0));
  });
}

void momentum(NodeReader& node) {
  const double alpha = node.real("alpha", 0);
  const bool nesterov = node.choice<bool>("mode", {{"standard", false}, {"nesterov", true}});
  optimise(node, 1, [&](Update& u) {
    u.state[0] = alpha * u.state[0] + (u.step > 0).choose(u.gradient * node.real("beta", 1), u.gradient);
    u.x = u.x - u.rate * (nesterov ? u.gradient + alpha * u.state[0] : u.state[0]);
  });
}

constexpr Translator kTranslators[] = {
    {"NegativeLogLikelihoodLoss", negativeLogLikelihood}, {"SoftmaxCrossEntropyLoss", softmaxCrossEntropy},
    {"ai.onnx.preview.training.Adagrad", adagrad},        {"ai.onnx.preview.training.Adam", adam},
    {"ai.onnx.preview.training.Momentum", momentum},
};

}  // namespace

std::span<const Translator> trainingTranslators() { return kTranslators; }

}  // namespace sd::formats::onnx
