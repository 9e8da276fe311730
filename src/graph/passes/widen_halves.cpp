#include "array/ndarray_factory.h"
#include "graph/passes/half_types.h"
#include "graph/passes/passes.h"
#include "graph/passes/patterns.h"
#include "ops/declarable/assembly.h"
#include "ops/declarable/typing.h"
#include "ops/declarable/unary.h"
#include "ops/declarable/views.h"

namespace sd::graph {
namespace {

ops::OpArgs castTo(DataType type) { return ops::CastArgs().encode(type); }

// A node gets a twin in f32, and itself becomes the cast of that twin's result. So outputs and the ops that stay in
// halves find the values that they expect, and the casts that nothing reads are dead code.
class Widener {
 public:
  explicit Widener(Rewriter& graph) : graph_(graph), forms_(graph.valueCount()) {
    for (ValueId id = 0; id < std::ssize(forms_); ++id) {
      const TensorType* type = graph.typeOf(id);
      forms_[id] = {.type = type != nullptr ? asHalf(type->dtype) : halfTypeOf(graph.value(id)), .narrow = id};
    }
    graph.forEachNode([&](const Node& node) {
      for (const ValueId input : node.inputs) {
        if (input != kNoValue) ++forms_[input].uses;
      }
    });
  }

  void visit(Node& node) {
    const HalfType type = halfResultOf(node, [&](ValueId id) { return typeOf(id); });
    for (const ValueId output : node.outputs) {
      if (type) forms_[output].type = type;
    }
    if (isCall(&node, ops::zero_of_type::kDef, 1) && typeOf(node.inputs[0])) {
      graph_.makeConstant(node.outputs[0], NDArrayFactory::create('c', {}, type.value_or(DataType::FLOAT32)));
      graph_.remove(node);
      hasChanged_ = true;
    } else if (!skipCast(node, type) && !(type && gainsFromF32(node, *type) && widen(node, *type))) {
      keep(node);
    }
  }

  bool hasChanged() const { return hasChanged_; }

 private:
  // Of a value of the original graph.
  struct Forms {
    HalfType type;
    /// Either is kNoValue until it is needed.
    ValueId narrow = kNoValue;
    ValueId wide = kNoValue;
    bool isMadeWide = false;
    int uses = 0;
  };

  HalfType typeOf(ValueId value) const { return value == kNoValue ? HalfType() : forms_[value].type; }
  bool isMadeWide(ValueId value) const { return value != kNoValue && forms_[value].isMadeWide; }

  ValueId wide(ValueId value, const Node& reader) {
    if (!typeOf(value)) return value;
    ValueId& form = forms_[value].wide;
    if (form == kNoValue) form = graph_.insertBefore(reader, ops::cast::kDef, {value}, castTo(DataType::FLOAT32));
    return form;
  }

  ValueId narrow(ValueId value, const Node& reader) {
    const HalfType type = typeOf(value);
    if (!type) return value;
    ValueId& form = forms_[value].narrow;
    if (form == kNoValue) form = graph_.insertBefore(reader, ops::cast::kDef, {value}, castTo(*type));
    return form;
  }

  void noteWide(ValueId value, ValueId form) {
    forms_[value].wide = form;
    forms_[value].isMadeWide = hasChanged_ = true;
  }

  // Halves that are only moved stay as they are, so that embedding tables and caches are not widened whole.
  bool gainsFromF32(const Node& node, DataType type) const {
    const std::optional<FloatUse> use = FloatUse::of(*node.op);
    if (!use || node.args.d(0, type) != type) return false;
    bool gains = use->computes;
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      const ValueId input = node.inputs[i];
      if (input == kNoValue || !use->covers(i)) continue;
      if (typeOf(input) != type) return false;
      if (!use->computes && !isMadeWide(input) && graph_.constantDesc(input) == nullptr) return false;
      gains = gains || isMadeWide(input);
    }
    return gains;
  }

  bool widen(Node& node, DataType type) {
    const auto isInternal = [&](ValueId id) { return graph_.hasExactlyUses(id, forms_[id].uses); };
    if (node.outputs.size() > 1 && !std::ranges::all_of(node.outputs, isInternal)) return false;
    std::vector<ValueId> inputs = node.inputs;
    for (ValueId& input : inputs) input = wide(input, node);
    ops::OpArgs args = node.args;
    if (!args.dArgs.empty()) args.dArgs[0] = DataType::FLOAT32;
    if (node.outputs.size() == 1) {
      becomeCast(node, graph_.insertBefore(node, *node.op, std::move(inputs), args), type);
      return true;
    }
    // A split can have no twin, so its own results change their type.
    graph_.change(node, *node.op, std::move(inputs), args);
    for (const ValueId output : node.outputs) {
      noteWide(output, output);
      forms_[output].narrow = kNoValue;
    }
    return true;
  }

  void becomeCast(Node& node, ValueId twin, DataType type) {
    graph_.change(node, ops::cast::kDef, {twin}, castTo(type));
    noteWide(node.outputs[0], twin);
  }

  // A cast of halves to f32 or to their own type has nothing to round.
  bool skipCast(Node& node, HalfType type) {
    const bool isCast = isCall(&node, ops::cast::kDef, 1);
    if ((!isCast && !isCall(&node, ops::cast_like::kDef, 2)) || !isMadeWide(node.inputs[0])) return false;
    const ValueId twin = forms_[node.inputs[0]].wide;
    if (type && type == typeOf(node.inputs[0])) {
      becomeCast(node, twin, *type);
      return true;
    }
    const TensorType* like = graph_.typeOf(inputOf(node, 1));
    const bool givesF32 = isCast ? node.args.i(0, 0) == static_cast<int64_t>(DataType::FLOAT32)
                                 : !type && like != nullptr && like->dtype == DataType::FLOAT32;
    if (givesF32) graph_.change(node, ops::identity::kDef, {twin}, {});
    return givesF32;
  }

  void keep(Node& node) {
    const bool readsShape = node.op == &ops::shape_of::kDef || node.op == &ops::size::kDef;
    std::vector<ValueId> inputs = node.inputs;
    for (ValueId& input : inputs) input = readsShape && isMadeWide(input) ? wide(input, node) : narrow(input, node);
    if (inputs != node.inputs) graph_.change(node, *node.op, std::move(inputs), node.args);
  }

  Rewriter& graph_;
  std::vector<Forms> forms_;
  bool hasChanged_ = false;
};

}  // namespace

void widenHalves(Rewriter& graph) {
  Widener widener(graph);
  graph.forEachNode([&](Node& node) { widener.visit(node); });
  if (!widener.hasChanged()) return;
  for (const auto pass : {removeDeadCode, foldConstants, mergeDuplicates, removeDeadCode}) pass(graph);
}

}  // namespace sd::graph
