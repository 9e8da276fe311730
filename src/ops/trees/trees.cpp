#include "ops/declarable/trees.h"

#include "ops/common/rules.h"
#include "ops/common/values.h"
#include "ops/trees/forest.h"

namespace sd::ops {
namespace {

using enum TreeArgs::Input;

TensorTypes infer(const OpCall& call) {
  const TensorDesc& x = floatInput(call, kX);
  if (x.rank() != 2) throw badShape("x must be [rows, features], not {}", x);
  return {{x.dtype, {x.shape[0], TreeArgs::from(call.args).targets}}};
}

void reference(const OpCall& call, const ReferenceArrays& arrays) {
  using enum TreeArgs::Aggregate;
  const TreeArgs args = TreeArgs::from(call.args);
  SmallVector<const NDArray*> tables;
  for (size_t i = 0; i < call.inputs.size(); ++i) tables.push_back(call.has(i) ? &arrays.inputs[i] : nullptr);
  const Forest forest(tables, args);
  const Shape& shape = call.input(kX).shape;
  if (forest.features() > shape[1]) throw badShape("the trees need {} features, but x is {}", forest.features(), shape);
  const std::vector<double> x = valuesOf<double>(arrays.inputs[kX]);
  std::vector<double> y(shape[0] * args.targets);
  std::vector<bool> reached(y.size());
  for (const int64_t root : forest.roots) {
    for (int64_t row = 0; row < shape[0]; ++row) {
      int64_t at = root;
      for (size_t depth = 0; at >= 0; ++depth) {
        if (depth == forest.nodes.size()) throw badArgument("the tree from node {} has a cycle", root);
        const Forest::Node& node = forest.nodes[at];
        at = node.children[node.holds(x[row * shape[1] + node.feature]) ? 1 : 0];
      }
      for (int64_t vote = forest.voteStarts[~at]; vote < forest.voteStarts[~at + 1]; ++vote) {
        const int64_t i = row * args.targets + forest.targets[vote];
        const double weight = forest.weights[vote];
        y[i] = !reached[i] || args.aggregate < Minimum ? y[i] + weight
               : args.aggregate == Minimum             ? std::min(y[i], weight)
                                                       : std::max(y[i], weight);
        reached[i] = true;
      }
    }
  }
  storeValues(y, arrays.outputs[0]);
}

}  // namespace

TreeArgs TreeArgs::from(const OpArgs& args) {
  return {inRange(args.i(0), 1, kMaxElements, "the number of targets"),
          enumArgument(args, 1, Aggregate::Maximum, "the aggregate")};
}

const OpDef tree_ensemble::kDef{
    .name = "tree_ensemble",
    .summary = "x, tables of nodes and leaves: the votes of decision trees. I: targets, aggregate",
    .minInputs = kMembers,
    .maxInputs = kVoteEnds + 1,
    .infer = infer,
    .reference = reference,
};

}  // namespace sd::ops
