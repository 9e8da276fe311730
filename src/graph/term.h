#pragma once

#include "graph/graph.h"

namespace sd::graph {

class Term;

/// Where terms put their nodes: the translation of one node of a file, say, or its gradient.
class TermSink {
 public:
  virtual std::vector<ValueId> emitAll(const ops::OpDef& op, std::vector<ValueId> inputs, const ops::OpArgs& args,
                                       size_t outputs) = 0;
  virtual ValueId emit(NDArray constant) = 0;
  /// Takes one of the results of the work.
  virtual void finishOutput(size_t index, ValueId value) = 0;

 protected:
  ~TermSink() = default;
};

/// Part of a shape: a number, or an INT64 vector that the graph computes.
struct Sizes {
  Sizes(int64_t size) : size(size) {}
  Sizes(const Term& sizes);

  int64_t size = 0;
  ValueId value = kNoValue;
};

/// A value to compose ops from. Each method adds nodes to the graph. Types and ranks are not known
/// yet, so whatever depends on them is a node too; such nodes are worked out when a model is planned, and cost a
/// run nothing.
class Term {
 public:
  using Integers = SmallVector<int64_t>;

  /// An input that is left out.
  Term() = default;
  Term(TermSink& node, ValueId id) : node_(&node), id_(id) {}

  explicit operator bool() const { return id_ != kNoValue; }
  ValueId id() const { return id_; }
  TermSink& sink() const { return *node_; }

  /// An op on this value and others.
  template <typename Op>
  Term apply(const std::vector<Term>& others = {}, const ops::OpArgs& args = {}) const {
    return applyAll(Op::kDef, 1, others, args)[0];
  }
  std::vector<Term> applyAll(const ops::OpDef& op, size_t outputs, const std::vector<Term>& others = {},
                             const ops::OpArgs& args = {}) const;
  /// Hands this to the sink as one of its results.
  void output(size_t index = 0) const { node_->finishOutput(index, id_); }

  /// A scalar of this value's type.
  Term scalar(double value) const;
  Term cast(DataType type) const;
  Term castLike(Term like) const;
  /// Halves as f32; other floats as they are.
  Term widened() const;

  /// The lengths of some axes, as a vector.
  Term sizes(int64_t first = 0, int64_t end = kMaxRank) const;
  Term size(int64_t axis) const { return sizes(axis, axis == -1 || axis >= kMaxRank ? kMaxRank : axis + 1); }
  /// The product of a vector of sizes, as a vector.
  Term product() const;
  /// 0, 1 and so on, up to this one value.
  Term count() const;
  /// The positions on an axis, shaped to broadcast along it.
  Term positions(int64_t axis) const { return size(axis).count().alongAxis(axis, *this); }
  /// Shaped to broadcast to `other` from an axis on.
  Term alongAxis(int64_t axis, Term other) const;

  Term reshape(const std::vector<Sizes>& shape) const;
  Term broadcastTo(const std::vector<Sizes>& shape) const;
  /// This one value, repeated.
  Term fill(const std::vector<Sizes>& shape) const;
  Term permute(const Integers& order) const;
  Term expand(const Integers& axes) const;
  Term squeeze(const Integers& axes) const;
  Term slice(int64_t axis, Sizes first, Sizes end = std::numeric_limits<int64_t>::max()) const;
  /// One position of an axis, without that axis.
  Term at(int64_t axis, int64_t position) const { return slice(axis, position, position + 1).squeeze({axis}); }
  Term gather(Term indices, int64_t axis = 0) const;
  Term concat(const std::vector<Term>& others, int64_t axis) const;
  /// With zeros; negative paddings cut.
  Term pad(Sizes before, Sizes after, const Integers& axes) const;
  /// The reduced axes stay with length 1, unless none are named, which gives a scalar.
  template <typename Op>
  Term reduce(const Integers& axes = {}) const {
    return apply<Op>({}, {.iArgs = axes, .bArgs = {/*keepDims=*/!axes.empty()}});
  }

  Term min(Term other) const;
  Term max(Term other) const;
  Term equals(Term other) const;
  /// Of bools: `yes` where true, else `no`.
  Term choose(Term yes, Term no) const;

  /// The parts as one INT64 vector, which need not have to do with this value.
  Term vector(const std::vector<Sizes>& parts) const;

 private:
  TermSink* node_ = nullptr;
  ValueId id_ = kNoValue;
};

inline Sizes::Sizes(const Term& sizes) : value(sizes.id()) {}

inline Term constant(TermSink& node, NDArray value) { return {node, node.emit(std::move(value))}; }

/// The pairwise ops. A number takes the other side's type.
#define SD_TERM_OPERATOR(SIGN)                                               \
  Term operator SIGN(Term a, Term b);                                        \
  inline Term operator SIGN(Term a, double b) { return a SIGN a.scalar(b); } \
  inline Term operator SIGN(double a, Term b) { return b.scalar(a) SIGN b; }
SD_TERM_OPERATOR(+)
SD_TERM_OPERATOR(-)
SD_TERM_OPERATOR(*)
SD_TERM_OPERATOR(/)
SD_TERM_OPERATOR(<)
SD_TERM_OPERATOR(<=)
SD_TERM_OPERATOR(>)
SD_TERM_OPERATOR(>=)
#undef SD_TERM_OPERATOR
/// Of bools. Either may be left out.
Term operator&(Term a, Term b);

/// x sigmoid(alpha x).
Term swish(Term x, double alpha);

}  // namespace sd::graph
