#include "ops/declarable/recurrent.h"
#include "formats/onnx/term.h"
#include "ops/declarable/matmul.h"
#include "ops/declarable/views.h"

namespace sd::formats::onnx {
namespace {

using ops::GateFunction;

struct NamedFunction {
  std::string_view name;
  GateFunction defaults;
  /// How many of alpha and beta it takes.
  int parameters = 0;
};

// Each function takes the next alpha and beta only if it has a use for them.
std::vector<GateFunction> readFunctions(NodeReader& node) {
  using enum GateFunction::Kind;
  static constexpr NamedFunction kKnown[] = {
      {"tanh", {Tanh}},
      {"relu", {Relu}},
      {"sigmoid", {Sigmoid}},
      {"affine", {Affine, 1, 0}, 2},
      {"leakyrelu", {LeakyRelu, 0.01}, 1},
      {"thresholdedrelu", {ThresholdedRelu, 1}, 1},
      {"scaledtanh", {ScaledTanh, 1, 1}, 2},
      {"hardsigmoid", {HardSigmoid, 0.2, 0.5}, 2},
      {"elu", {Elu, 1}, 1},
      {"softsign", {Softsign}},
      {"softplus", {Softplus}},
  };
  std::span<const float> given[] = {node.reals("activation_alpha"), node.reals("activation_beta")};
  std::vector<GateFunction> functions;
  for (std::string name : node.strings("activations")) {
    for (char& letter : name) letter |= 'a' - 'A';
    const NamedFunction* known = std::ranges::find(kKnown, name, &NamedFunction::name);
    if (known == std::end(kKnown)) throw unsupported("activation {}", name);
    GateFunction& function = functions.emplace_back(known->defaults);
    for (int i = 0; i < known->parameters; ++i) {
      if (given[i].empty()) continue;
      (i == 0 ? function.alpha : function.beta) = given[i].front();
      given[i] = given[i].subspan(1);
    }
  }
  return functions;
}

template <typename Op>
void layer(NodeReader& node) {
  constexpr bool kIsLstm = std::is_same_v<Op, ops::lstm_steps>;
  node.dismiss("hidden_size");
  node.dismiss("output_sequence");
  const int way = node.choice<int>("direction", {{"forward", 1}, {"reverse", -1}, {"bidirectional", 2}});
  ops::RecurrentArgs args{way < 0, node.flag(kIsLstm ? "input_forget" : "linear_before_reset"), node.real("clip", 0),
                          readFunctions(node)};
  // The schema's default for an RNN lists two functions even for one direction.
  if (std::is_same_v<Op, ops::rnn_steps> && way != 2 && args.functions.size() == 2) args.functions.pop_back();
  const bool batchFirst = node.flag("layout");
  const auto swapped = [&](Term x) { return x && batchFirst ? x.permute({1, 0, 2}) : x; };

  const Term given = input(node, 1);
  const Term weights = given.reshape({given.size(1) * std::abs(way), given.sizes(2)});
  const Term biases = optionalInput(node, 3);
  const auto bias = biases ? biases.applyAll(ops::split::kDef, 2, {}, {.iArgs = {2, 1}}) : std::vector<Term>(2);
  const Term weighted = input(node, 0).apply<ops::matmul>({weights, {}, biases ? bias[0].reshape({-1}) : Term()},
                                                          ops::MatmulArgs{.transposeY = true}.encode());
  std::vector<Term> rest{input(node, 2), bias[1], optionalInput(node, 4), swapped(optionalInput(node, 5))};
  if (kIsLstm) rest.insert(rest.end(), {swapped(optionalInput(node, 6)), optionalInput(node, 7)});
  const std::vector<Term> results = swapped(weighted).applyAll(Op::kDef, kIsLstm ? 3 : 2, rest, args.encode());
  (batchFirst ? results[0].permute({2, 0, 1, 3}) : results[0]).output();
  for (size_t i = 1; i < results.size(); ++i) swapped(results[i]).output(i);
}

constexpr Translator kTranslators[] = {
    {"GRU", layer<ops::gru_steps>},
    {"LSTM", layer<ops::lstm_steps>},
    {"RNN", layer<ops::rnn_steps>},
};

}  // namespace

std::span<const Translator> recurrentTranslators() { return kTranslators; }

}  // namespace sd::formats::onnx
