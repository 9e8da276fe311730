#include "graph/composed/composed.h"

// libnd4j's further names for our ops. They can be called by name, and have no methods in Java.
namespace sd::graph {
namespace {

enum class Operands {
  AsGiven,
  /// The second is a scalar of any type, or else the first float argument.
  Scalar,
  /// The second runs along the first one's axes that the integer arguments list.
  AlongAxes,
};
using enum Operands;

struct Alias {
  std::string_view name;
  std::string_view op;
  Operands operands = AsGiven;
};

// clang-format off
constexpr Alias kAliases[] = {
    {"mmul", "matmul"}, {"tensordot", "tensormmul"}, {"stridedslice", "strided_slice"}, {"bias_add", "biasadd"},
    {"pack", "stack"}, {"parallel_stack", "stack"}, {"unpack", "unstack"}, {"shape", "shape_of"}, {"sub", "subtract"},
    {"add_n", "mergeadd"}, {"mergesum", "mergeadd"}, {"zeros_like", "zeros_as"}, {"zeroslike", "zeros_as"},
    {"ones_like", "ones_as"}, {"squareddifference", "squaredsubtract"}, {"maxpool", "maxpool2d"},
    {"avgpool", "avgpool2d"}, {"linear", "identity"}, {"realdiv", "divide"}, {"rint", "round"},
    {"ClipByValue", "clipbyvalue"}, {"boolean_not", "bool_not"}, {"reverse_v2", "reverse"}, {"leakyrelu", "lrelu"},
    {"reduce_normmax", "reduce_norm_max"}, {"amax", "reduce_norm_max"}, {"asum", "reduce_norm1"},
    {"linspace", "lin_space"}, {"linspace_random", "lin_space"}, {"old_assign", "assign"}, {"set", "assign"},
    {"max_pairwise", "maximum"}, {"min_pairwise", "minimum"}, {"pow_pairwise", "Pow"}, {"not", "xor"},
    {"distribution_uniform", "randomuniform"}, {"distribution_gaussian", "random_normal"},
    {"distribution_bernoulli", "random_bernoulli"}, {"distribution_truncated", "random_truncated_normal"},
    {"distribution_binomial_ex", "distribution_binomial"}, {"where_np", "Where"},
    {"tensorarrayv3", "create_list"}, {"tensorarraywritev3", "write_list"}, {"tensorarrayreadv3", "read_list"},
    {"tensorarrayscatterv3", "scatter_list"}, {"tensorarraygatherv3", "gather_list"},
    {"tensorarraysplitv3", "split_list"}, {"tensorarrayconcatv3", "concat_list"}, {"tensorarraysizev3", "size_list"},
    {"tensorarrayclosev3", "noop"},

    {"add_scalar", "add", Scalar}, {"sub_scalar", "subtract", Scalar}, {"mul_scalar", "multiply", Scalar},
    {"div_scalar", "divide", Scalar}, {"rdiv_scalar", "reversedivide", Scalar},
    {"rsub_scalar", "reversesubtract", Scalar}, {"max_scalar", "maximum", Scalar}, {"scalar_min", "minimum", Scalar},
    {"set_scalar", "assign", Scalar}, {"remainder_scalar", "remainder", Scalar}, {"fmod_scalar", "fmod", Scalar},
    {"pow", "Pow", Scalar}, {"equals_scalar", "equals", Scalar}, {"greaterthan_scalar", "greater", Scalar},
    {"lessthan_scalar", "less", Scalar}, {"eps_scalar", "eps", Scalar},
    {"greaterthanorequal_scalar", "greater_equal", Scalar}, {"notequals_scalar", "not_equals", Scalar},
    {"and_scalar", "and", Scalar}, {"or_scalar", "or", Scalar}, {"xor_scalar", "xor", Scalar},
    {"not_scalar", "not_equals", Scalar}, {"lessthanorequal_scalar", "less_equal", Scalar},

    {"broadcastadd", "add", AlongAxes}, {"broadcastsub", "subtract", AlongAxes},
    {"broadcastmul", "multiply", AlongAxes}, {"broadcastdiv", "divide", AlongAxes},
    {"broadcastrdiv", "reversedivide", AlongAxes}, {"broadcastrsub", "reversesubtract", AlongAxes},
    {"broadcastcopy", "assign", AlongAxes}, {"broadcast_min", "minimum", AlongAxes},
    {"broadcast_max", "maximum", AlongAxes}, {"broadcast_amin", "amin_pairwise", AlongAxes},
    {"broadcast_amax", "amax_pairwise", AlongAxes}, {"broadcast_equalto", "equals", AlongAxes},
    {"broadcast_notequal", "not_equals", AlongAxes}, {"broadcast_greaterthan", "greater", AlongAxes},
    {"broadcast_greaterthanorequal", "greater_equal", AlongAxes}, {"broadcast_lessthan", "less", AlongAxes},
    {"broadcast_lessthanorequal", "less_equal", AlongAxes},
};
// clang-format on

Term alongAxes(const Use& u) {
  if (u.args.iArgs.empty()) return u[1];
  const Term axes = u.vector(u.args.iArgs);
  const Term sizes = u[0].sizes();
  return u[1].reshape({u.call("scatter_upd", {sizes * 0 + 1, axes, sizes.gather(axes)})});
}

Results forward(const Use& u, const Alias& alias) {
  if (alias.operands == Scalar) return u.call(alias.op, {u[0], u.number(1, 0, 0, u[0])});
  if (alias.operands == AlongAxes) return u.call(alias.op, {u[0], alongAxes(u)});
  return u.callAll(alias.op, u.from(0), u.args, u.outputs);
}

Results forwardByName(const Use& u) { return forward(u, *std::ranges::find(kAliases, u.name, &Alias::name)); }

}  // namespace

ComposedOps composedAliases() {
  static const std::vector<std::string> summaries = [] {
    constexpr std::string_view kOperands[] = {"", ", of x and a scalar. T: the scalar",
                                              ", of x and an array along some of its axes. I: axes"};
    std::vector<std::string> texts;
    for (const Alias& alias : kAliases) {
      texts.push_back(formatText("another name: {}{}", alias.op, kOperands[static_cast<int>(alias.operands)]));
    }
    return texts;
  }();
  static const std::vector<ComposedOp> all = [] {
    std::vector<ComposedOp> ops;
    for (const Alias& alias : kAliases) {
      ops.emplace_back(alias.name, summaries[ops.size()], 0, alias.operands == AsGiven ? kAnyNumber : 2, forwardByName);
    }
    return ops;
  }();
  return all;
}

std::string_view scalarOpBehind(std::string_view name) {
  const Alias* alias = std::ranges::find(kAliases, name, &Alias::name);
  return alias != std::end(kAliases) && alias->operands == Scalar ? alias->op : name;
}

}  // namespace sd::graph
