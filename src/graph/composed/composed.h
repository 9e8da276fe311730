#pragma once

#include "graph/term.h"

// A composed op is written once, in terms. A graph takes those terms in its place, so it needs no kernel, fusion or
// gradient of its own; an eager call computes them on the spot.
namespace sd::graph {

class Composer;

/// One use of a composed op.
class Use {
 public:
  Use(Composer& sink, std::string_view name, const ops::OpArgs& args, std::span<const ValueId> inputs, size_t outputs)
      : name(name), args(args), outputs(outputs), sink_(sink), inputs_(inputs) {}

  const std::string_view name;
  const ops::OpArgs& args;
  /// How many results a graph takes; 0 in an eager call.
  const size_t outputs;

  size_t count() const { return inputs_.size(); }
  /// Throws if the input is left out.
  Term operator[](size_t i) const;
  Term optional(size_t i) const;
  std::vector<Term> from(size_t first) const;
  /// The contents of an input, in an eager call or if it is a constant; else null.
  const NDArray* known(size_t i) const;
  /// The one integer of an input that must be known.
  int64_t integer(size_t i) const;
  /// Input i as an INT64 vector if it is given, and else the integer arguments from `first` on.
  Term integers(size_t i, size_t first = 0) const;
  /// Input i in the type of `like` if it is given, and else the float argument t.
  Term number(size_t i, size_t t, double fallback, Term like) const;

  Term constant(NDArray value) const;
  Term scalar(double value, DataType type) const;
  Term vector(const Term::Integers& values) const;
  /// Any op, by name.
  Term call(std::string_view op, const std::vector<Term>& inputs, const ops::OpArgs& opArgs = {}) const;
  /// In an eager call, a `count` of 0 gives all results.
  std::vector<Term> callAll(std::string_view op, const std::vector<Term>& inputs, const ops::OpArgs& opArgs,
                            size_t count) const;

 private:
  Composer& sink_;
  std::span<const ValueId> inputs_;
};

struct Results : std::vector<Term> {
  using vector::vector;
  Results(Term only) : vector{only} {}
  Results(std::vector<Term> terms) : vector(std::move(terms)) {}
};

std::vector<NDArray> computeComposed(const ops::OpCall& call, const ops::KernelOptions& options);

struct ComposedOp : ops::OpDef {
  constexpr ComposedOp(std::string_view name, std::string_view summary, int minInputs, int maxInputs,
                       Results (*compose)(const Use&))
      : OpDef{.name = name,
              .summary = summary,
              .minInputs = minInputs,
              .maxInputs = maxInputs,
              .elements = ops::ElementUse::Any,
              .compute = computeComposed},
        compose(compose) {}

  Results (*compose)(const Use&);
};
using ComposedOps = std::span<const ComposedOp>;
inline constexpr int kAnyNumber = ops::OpDef::kVariadic;

/// Graph::addNode() for a composed op, once the inputs and the names have been checked.
std::vector<ValueId> addComposed(Graph& graph, const ops::OpDef& op, std::span<const ValueId> inputs,
                                 const ops::OpArgs& args, std::vector<std::string> outputNames, std::string nodeName);

// Each family's file has a table.
ComposedOps composedElementwise();
ComposedOps composedReductions();
ComposedOps composedShapes();
ComposedOps composedLayers();
ComposedOps composedLosses();
ComposedOps composedSequenceLayers();
ComposedOps composedRandom();
ComposedOps composedAliases();
/// For a name such as add_scalar, the op on two arrays of one type that it stands for; any other name as it is.
std::string_view scalarOpBehind(std::string_view name);
/// The stand-in for a call of a plain op whose arguments its kernels don't take; else null.
const ComposedOp* rareFormOf(const ops::OpDef& op, const ops::OpArgs& args, size_t inputs);

/// a / b, and 0 where b is 0.
Term divideOrZero(Term a, Term b);
/// Where x meets one of libnd4j's numbered conditions.
Term meetsCondition(Term x, double value, double epsilon, double condition);

}  // namespace sd::graph
