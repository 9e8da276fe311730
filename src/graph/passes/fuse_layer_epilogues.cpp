#include <utility>

#include "graph/passes/patterns.h"
#include "graph/passes/quantized_values.h"
#include "ops/declarable/matmul.h"
#include "ops/declarable/pairwise.h"
#include "ops/declarable/quantized_layer.h"
#include "ops/declarable/unary.h"

namespace sd::graph {
namespace {

using enum ops::LayerArgs::Input;
using ops::LayerArgs;

// A layer that can still take more, with the nodes from it to the one that reads its f32 result.
class Epilogue {
 public:
  static std::optional<Epilogue> of(Rewriter& graph, ValueId value, Node& next) {
    if (Node* layer = graph.soleUseOf(ops::quantized_layer::kDef, value)) {
      Epilogue epilogue(graph, {layer, &next});
      return epilogue.args_.type == DataType::FLOAT32 ? std::optional(epilogue) : std::nullopt;
    }
    // A result that is quantized only to be dequantized again keeps its rounding, as a step.
    Node* dequantizer = graph.soleUseOf(ops::dequantize_linear::kDef, value);
    const std::optional<Quantization> read = Quantization::of(graph, ops::dequantize_linear::kDef, dequantizer);
    Node* layer = read ? graph.soleUseOf(ops::quantized_layer::kDef, read->source) : nullptr;
    if (!read || layer == nullptr) return std::nullopt;
    Epilogue epilogue(graph, {layer, dequantizer, &next});
    return epilogue.roundInstead(*read) ? std::optional(epilogue) : std::nullopt;
  }

  // Integer sums that are cast to f32 and scaled, as dynamic quantization writes them.
  static bool scaleSums(Rewriter& graph, ValueId value, ValueId scale, Node& next) {
    Node* cast = graph.soleUseOf(ops::cast::kDef, value);
    if (!isCall(cast, ops::cast::kDef, 1) || cast->args.i(0, 0) != static_cast<int64_t>(DataType::FLOAT32))
      return false;
    Node* sums = graph.soleUseOf(ops::matmul_integer::kDef, cast->inputs[0]);
    if (sums != nullptr && graph.constantDesc(inputOf(*sums, 1)) != nullptr) {
      using ops::QuantizedProblem;
      const std::vector<ValueId> inputs{inputOf(*sums, 0),
                                        inputOf(*sums, 1),
                                        kNoValue,
                                        kNoValue,
                                        kNoValue,
                                        inputOf(*sums, QuantizedProblem::kXZero),
                                        scale,
                                        inputOf(*sums, QuantizedProblem::kYZero)};
      return graph.fuse({sums, cast, &next}, ops::quantized_layer::kDef, inputs,
                        LayerArgs{&ops::matmul::kDef}.encode()) != nullptr;
    }
    sums = graph.soleUseOf(ops::quantized_layer::kDef, cast->inputs[0]);
    if (sums == nullptr) return false;
    Epilogue epilogue(graph, {sums, cast, &next});
    if (std::exchange(epilogue.args_.type, DataType::FLOAT32) != DataType::INT32) return false;
    epilogue.inputs_[kXScale] = scale;
    return epilogue.commit();
  }

  bool add(ValueId term) {
    if (args_.activation() || has(kAddend)) return false;
    if (addBias(term)) return true;
    inputs_[kAddend] = term;
    if (args_.isMatmul()) {
      ops::MatmulArgs matmul = ops::MatmulArgs::from(args_.args);
      matmul.beta = 1;
      args_.args = matmul.encode();
    }
    const std::optional<Quantization> levels = Quantization::behind(graph_, term);
    if (!levels || !suitsColumns(*levels)) return commit();
    // Others may read the dequantized values too, so the nodes that the layer replaces get their own.
    Node& sum = *parts_.back();
    const Node& shared = *graph_.producer(term);
    const ValueId own = graph_.insertBefore(sum, *shared.op, shared.inputs, shared.args);
    graph_.change(sum, *sum.op, withInput(sum.inputs, sum.inputs[0] == term ? 0 : 1, own), sum.args);
    parts_.insert(parts_.end() - 1, graph_.producer(own));
    inputs_[kAddend] = levels->source;
    inputs_[kAddendScale] = levels->scale;
    inputs_[kAddendZero] = levels->zero;
    return commit();
  }

  bool activate(const Activation& activation) {
    if (args_.activation()) return false;
    args_.setActivation(activation);
    return commit();
  }

  bool quantize(const Quantization& result) {
    if (!suitsColumns(result)) return false;
    inputs_[kYScale] = result.scale;
    inputs_[kYZero] = result.zero;
    args_.type = result.type;
    return commit();
  }

 private:
  Epilogue(Rewriter& graph, std::vector<Node*> parts)
      : graph_(graph), parts_(std::move(parts)), inputs_(parts_[0]->inputs), args_(LayerArgs::from(parts_[0]->args)) {
    inputs_.resize(std::max<size_t>(inputs_.size(), kInputCount), kNoValue);
  }

  bool has(size_t input) const { return inputs_[input] != kNoValue; }
  int weightRank() const { return has(kWeights) ? graph_.rankOf(inputs_[kWeights]) : -1; }

  // How many axes of the result follow its channels.
  int axesAfterChannels() const {
    return args_.isMatmul() || ops::ConvArgs::from(*args_.op, args_.args).channelsLast ? 0 : weightRank() - 2;
  }

  bool suitsColumns(const Quantization& quantization) const {
    if (!quantization.axis) return true;
    if (quantization.zero != kNoValue && graph_.constantDesc(quantization.zero)->length() != 1) return false;
    const int after = axesAfterChannels();
    return after >= 0 && (*quantization.axis == -1 - after || (after > 0 && *quantization.axis == 1));
  }

  bool roundInstead(const Quantization& read) {
    const auto isOneValue = [&](size_t input) {
      const TensorDesc* desc = graph_.constantDesc(inputs_[input]);
      return desc != nullptr && desc->length() == 1;
    };
    if (has(kAddend) || has(kStep) || args_.activation() || !isOneValue(kYScale) || !isOneValue(kYZero) ||
        !read.equals(graph_,
                     {kNoValue, inputs_[kYScale], inputs_[kYZero], graph_.constantDesc(inputs_[kYZero])->dtype})) {
      return false;
    }
    std::swap(inputs_[kStep], inputs_[kYScale]);
    std::swap(inputs_[kStepZero], inputs_[kYZero]);
    args_.type = DataType::FLOAT32;
    return true;
  }

  bool addBias(ValueId term) {
    const TensorDesc* desc = graph_.constantDesc(term);
    const int after = axesAfterChannels();
    if (has(kBias) || has(kStep) || desc == nullptr || desc->length() < 2 || after < 0 ||
        desc->rank() > (args_.isMatmul() ? 1 : weightRank())) {
      return false;
    }
    const std::optional<std::vector<double>> values = valuesAlong(graph_, term, after, desc->length());
    if (!values) return false;
    const std::string name = graph_.nameOf(parts_.back()->outputs[0]) + "/bias";
    inputs_[kBias] = graph_.addConstant(floatArray(*values, {std::ssize(*values)}), name);
    return commit();
  }

  bool commit() {
    while (!inputs_.empty() && inputs_.back() == kNoValue) inputs_.pop_back();
    return graph_.fuse(parts_, ops::quantized_layer::kDef, inputs_, args_.encode()) != nullptr;
  }

  Rewriter& graph_;
  std::vector<Node*> parts_;
  std::vector<ValueId> inputs_;
  LayerArgs args_;
};

}  // namespace

void fuseLayerEpilogues(Rewriter& graph) {
  rewriteEach(graph, [&](Node& node) {
    if (const std::optional<Activation> activation = activationOf(graph, node)) {
      if (auto epilogue = Epilogue::of(graph, node.inputs[0], node)) epilogue->activate(*activation);
    } else if (const auto result = Quantization::of(graph, ops::quantize_linear::kDef, &node)) {
      if (auto epilogue = Epilogue::of(graph, result->source, node)) epilogue->quantize(*result);
    } else if (isCall(&node, ops::multiply::kDef, 2)) {
      eitherWay(node, [&](ValueId sums, ValueId scale) { return Epilogue::scaleSums(graph, sums, scale, node); });
    } else if (isCall(&node, ops::add::kDef, 2)) {
      eitherWay(node, [&](ValueId result, ValueId other) {
        std::optional<Epilogue> epilogue = Epilogue::of(graph, result, node);
        return epilogue && epilogue->add(other);
      });
    }
  });
}

}  // namespace sd::graph
