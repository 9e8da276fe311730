#include "formats/samediff/translate.h"

#include <algorithm>

#include "array/ndarray_factory.h"
#include "graph/composed/composed.h"
#include "ops/declarable/registry.h"
#include "ops/declarable/unary.h"

// Nearly every op has libnd4j's name and arguments. This file holds what a node says elsewhere than in its arguments,
// and ND4J's rules for element types.
namespace sd::formats::samediff {
namespace {

using graph::ValueId;
constexpr int64_t kAllAxes = INT32_MAX;

bool isAmong(std::string_view op, std::initializer_list<std::string_view> names) {
  return std::ranges::find(names, op) != names.end();
}

bool isReduction(Family family) {
  return (family >= Family::ReduceFloat && family <= Family::IndexReduce) || family == Family::Reduce3 ||
         family == Family::SummaryStats;
}

bool changesList(std::string_view op) {
  return isAmong(op, {"tensorarraywritev3", "write_list", "tensorarrayscatterv3", "scatter_list", "tensorarraysplitv3",
                      "split_list"});
}
bool usesList(std::string_view op) { return op.starts_with("tensorarray") || op.ends_with("_list"); }

std::string_view opNameOf(const FlatNode& node) {
  if (node.op == "round") return "round_away";
  if (node.op == "stack_list") return "concat_list";
  if (node.op == "select") return "Where";
  if (node.op == "dropout" && node.family == Family::Random) return "dropout_unscaled";
  return graph::scalarOpBehind(node.op);
}

class Translation {
 public:
  Translation(const FlatGraph& file, const FlatNode& node, graph::Graph& target, std::vector<ValueId> inputs)
      : file_(file), node_(node), target_(target), op_(opNameOf(node)), args_(node.args), inputs_(std::move(inputs)) {
    for (const ValueIndex input : node.inputs) types_.push_back(file.values[input].type);
    result_ = file.values[node.outputs[0]].type;
  }

  std::vector<ValueId> run(std::vector<std::string> names) && {
    if (node_.family == Family::Scalar || node_.family == Family::ScalarBool) readScalar();
    if (isReduction(node_.family)) readReduction();
    if (node_.family == Family::Random) readDistribution();
    if (node_.family == Family::Custom) readCustom();
    const std::optional<DataType> computed = usesList(op_) ? std::nullopt : unifyInputs();

    std::vector<std::string> ownNames(names.size());
    std::vector<std::optional<DataType>> wanted;
    for (size_t i = 0; i < names.size(); ++i) {
      const std::optional<DataType> type = file_.values[node_.outputs[i]].type;
      // Idle casts cost a run nothing, but those between floats would keep passes from fusing.
      const bool converts = type && isArithmetic(*type) && !(type == computed && isFloating(*type)) && op_ != "cast" &&
                            (!usesList(op_) || isAmong(op_, {"size_list", "tensorarraysizev3"}));
      wanted.push_back(converts ? type : std::nullopt);
      if (!converts) ownNames[i] = names[i];
    }
    std::vector<ValueId> outputs = target_.addNode(ops::opNamed(op_), inputs_, args_, ownNames, node_.name);
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (const auto type = wanted[i]) outputs[i] = cast(outputs[i], *type, names[i]);
    }
    return outputs;
  }

 private:
  ValueId cast(ValueId value, DataType type, const std::string& name = {}) {
    return target_.addNode(ops::cast::kDef, {value}, ops::CastArgs().encode(type), {name}, node_.name)[0];
  }
  const NDArray* constant(size_t i) const {
    const graph::Value& value = target_.values()[inputs_[i]];
    return value.constant && !value.input && isArithmetic(value.constant->dataType()) ? &*value.constant : nullptr;
  }
  void keepInputs(size_t count) {
    inputs_.resize(count);
    types_.resize(count);
  }
  void addInput(const NDArray& value) {
    inputs_.push_back(target_.addConstant(value));
    types_.emplace_back(value.dataType());
  }

  void readScalar() {
    if (inputs_.empty()) throw badFile("it has no input");
    const bool isArgument = isAmong(op_, {"relu", "relu6", "leakyrelu"});
    if (inputs_.size() > 1 && !isArgument) return;
    const NDArray* operand = inputs_.size() > 1 ? constant(1) : node_.scalar ? &*node_.scalar : nullptr;
    if (operand == nullptr || operand->lengthOf() != 1) throw badFile("its operand is not one stored number");
    const NDArray scalar = operand->reshape({});
    keepInputs(1);
    args_ = {};
    isArgument ? args_.tArgs.push_back(scalar.e<double>(0))
               : addInput(scalar.cast(types_[0].value_or(scalar.dataType())));
  }

  void readReduction() {
    const size_t position = node_.family == Family::Reduce3 ? 2 : 1;
    bool hasAxes = inputs_.size() > position;
    args_.iArgs = hasAxes || node_.axes == Shape{kAllAxes} ? Shape() : node_.axes;
    if (const NDArray* axes = hasAxes ? constant(position) : nullptr) {
      hasAxes = axes->lengthOf() != 1 || axes->e<int64_t>(0) != kAllAxes;
      if (!hasAxes) keepInputs(position);
    }
    const bool second = node_.family == Family::SummaryStats ? node_.property("biasCorrected", 1) != 0
                                                             : hasAxes || node_.property("isEmptyReduce", 0) != 0;
    args_.bArgs = {args_.b(0, node_.property("keepDims", 0) != 0), second};
  }

  void readDistribution() {
    if (result_) args_.dArgs = {*result_};
    if (!inputs_.empty()) return;
    const auto found = node_.properties.find("shape");
    if (found == node_.properties.end()) throw badFile("it has no shape");
    const Shape& shape = found->second;
    checkShape(shape);
    if (op_.starts_with("linspace")) return args_.iArgs.push_back(elementCount(shape));
    addInput(NDArrayFactory::create<int64_t>('c', {std::ssize(shape)}, shape));
  }

  void readCustom() {
    if (args_.iArgs == Shape{kAllAxes}) args_.iArgs.clear();
    if (result_ && isAmong(op_, {"fill", "onehot", "range", "lin_space", "sequence_mask"})) args_.dArgs = {*result_};
    // Ours would take a second argument for the axis.
    if (op_ == "top_k" && args_.iArgs.size() > 1) args_.iArgs.resize(1);
    if (op_.starts_with("random")) {
      // Their seeds start a stream in ND4J, where ours would repeat one draw.
      args_.iArgs.clear();
      if (result_) args_.dArgs = {*result_};
      if (op_ == "randomuniform" && inputs_.size() == 3 && constant(1) != nullptr && constant(2) != nullptr) {
        args_.tArgs = {constant(1)->e<double>(0), constant(2)->e<double>(0)};
        keepInputs(1);
      }
    }
    if (op_ == "dropout") args_.iArgs.clear();
  }

  bool takesOneType() const {
    return node_.family == Family::Scalar || node_.family == Family::ScalarBool ||
           (op_ == "concat" && !args_.b(0, false)) ||
           isAmong(
               op_,
               {"add",           "subtract", "multiply",   "divide", "realdiv",     "reversesubtract", "reversedivide",
                "divide_no_nan", "floordiv", "floormod",   "mod",    "truncatediv", "squaredsubtract", "maximum",
                "minimum",       "equals",   "not_equals", "less",   "less_equal",  "greater",         "greater_equal",
                "stack",         "range",    "mergeadd",   "matmul", "mmul",        "max_pairwise",    "min_pairwise"});
  }

  // ND4J computes with mixed types, where our ops take one. Gives that type.
  std::optional<DataType> unifyInputs() {
    if (isAmong(op_, {"cast", "identity_n", "Assert", "noop"})) return std::nullopt;
    const bool wantsFloats = node_.family == Family::TransformFloat || node_.family == Family::TransformStrict ||
                             node_.family == Family::ReduceFloat || node_.family == Family::SummaryStats;
    const auto converts = [&](size_t i) {
      const DataType type = types_[i].value_or(DataType::NONE);
      return isFloating(type) || (isArithmetic(type) && (takesOneType() || (wantsFloats && i == 0)));
    };
    // Floats come before integers, and wide ones before narrow ones.
    const auto standing = [](DataType type) {
      return (isFloating(type) ? 16 : 0) + (type == DataType::BOOL ? 0 : sizeOf(type));
    };
    std::optional<DataType> common;
    for (size_t i = 0; i < types_.size(); ++i) {
      if (!converts(i) || (common && isFloating(*common))) continue;
      if (!common || standing(types_[i].value_or(*common)) > standing(*common)) common = types_[i];
    }
    if (!common) return common;
    if (result_ && isFloating(*result_)) common = result_;
    for (size_t i = 0; i < types_.size(); ++i) {
      if (converts(i) && types_[i] != common) inputs_[i] = cast(inputs_[i], *common);
    }
    return common;
  }

  const FlatGraph& file_;
  const FlatNode& node_;
  graph::Graph& target_;
  std::string_view op_;
  ops::OpArgs args_;
  std::vector<ValueId> inputs_;
  std::vector<std::optional<DataType>> types_;
  std::optional<DataType> result_;
};

}  // namespace

bool isSupported(const FlatNode& node) { return ops::findOp(opNameOf(node)) != nullptr; }

std::vector<ValueId> translate(const FlatGraph& file, const FlatNode& node, graph::Graph& target,
                               std::vector<ValueId> inputs, std::vector<std::string> names) {
  return Translation(file, node, target, std::move(inputs)).run(std::move(names));
}

void orderTensorArrays(FlatGraph& file) {
  // Each array's latest state, under each value that stands for the array. Java's nodes are in the order of their
  // making.
  std::map<ValueIndex, ValueIndex> arrayOf;
  std::map<ValueIndex, ValueIndex> latest;
  for (FlatNode& node : file.nodes) {
    if (!usesList(node.op) || node.outputs.empty()) continue;
    if (node.op == "create_list" && node.inputs.empty()) {
      arrayOf[node.outputs[0]] = latest[node.outputs[0]] = node.outputs[0];
    } else if (!node.inputs.empty() && arrayOf.contains(node.inputs[0])) {
      const ValueIndex array = arrayOf[node.inputs[0]];
      if (latest[array] != array) node.inputs.push_back(latest[array]);
      if (changesList(node.op)) arrayOf[latest[array] = node.outputs[0]] = array;
    }
  }
}

}  // namespace sd::formats::samediff
