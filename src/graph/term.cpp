#include "graph/term.h"

#include "array/ndarray_factory.h"
#include "ops/declarable/assembly.h"
#include "ops/declarable/pairwise.h"
#include "ops/declarable/reductions.h"
#include "ops/declarable/typing.h"
#include "ops/declarable/unary.h"
#include "ops/declarable/views.h"

namespace sd::graph {

std::vector<Term> Term::applyAll(const ops::OpDef& op, size_t outputs, const std::vector<Term>& others,
                                 const ops::OpArgs& args) const {
  std::vector<ValueId> inputs{id_};
  for (const Term& other : others) inputs.push_back(other.id_);
  while (inputs.size() > 1 && inputs.back() == kNoValue) inputs.pop_back();
  std::vector<Term> results;
  for (const ValueId id : node_->emitAll(op, std::move(inputs), args, outputs)) results.emplace_back(*node_, id);
  return results;
}

Term Term::scalar(double value) const { return constant(*node_, NDArrayFactory::scalar(value)).castLike(*this); }
Term Term::cast(DataType type) const { return apply<ops::cast>({}, ops::CastArgs().encode(type)); }
Term Term::castLike(Term like) const { return apply<ops::cast_like>({like.apply<ops::zero_of_type>()}); }
Term Term::widened() const { return castLike(apply<ops::zero_of_type>({}, {.bArgs = {/*widened=*/true}})); }

Term Term::sizes(int64_t first, int64_t end) const {
  return apply<ops::shape_of>({}, ops::ShapeOfArgs{first, end}.encode());
}
Term Term::product() const { return reduce<ops::reduce_prod>({0}); }
Term Term::count() const { return apply<ops::range>(); }
Term Term::alongAxis(int64_t axis, Term other) const {
  return apply<ops::align_axis>({other.sizes()}, {.iArgs = {axis}});
}

Term Term::reshape(const std::vector<Sizes>& shape) const { return apply<ops::reshape>({vector(shape)}); }
Term Term::broadcastTo(const std::vector<Sizes>& shape) const { return apply<ops::broadcast_to>({vector(shape)}); }
Term Term::fill(const std::vector<Sizes>& shape) const { return vector(shape).apply<ops::fill>({*this}); }
Term Term::permute(const Integers& order) const { return apply<ops::permute>({}, {.iArgs = order}); }
Term Term::expand(const Integers& axes) const { return apply<ops::expand_dims>({}, {.iArgs = axes}); }
Term Term::squeeze(const Integers& axes) const { return apply<ops::squeeze>({}, {.iArgs = axes}); }

Term Term::slice(int64_t axis, Sizes first, Sizes end) const {
  return apply<ops::slice_axes>({vector({first}), vector({end}), vector({axis})});
}

Term Term::gather(Term indices, int64_t axis) const { return apply<ops::gather>({indices}, {.iArgs = {axis}}); }
Term Term::concat(const std::vector<Term>& others, int64_t axis) const {
  return apply<ops::concat>(others, {.iArgs = {axis}});
}

Term Term::pad(Sizes before, Sizes after, const Integers& axes) const {
  return apply<ops::pad>({vector({before, after}), {}, axes.empty() ? Term() : vector({axes.begin(), axes.end()})});
}

Term Term::min(Term other) const { return apply<ops::minimum>({other}); }
Term Term::max(Term other) const { return apply<ops::maximum>({other}); }
Term Term::equals(Term other) const { return apply<ops::equals>({other}); }
Term Term::choose(Term yes, Term no) const { return apply<ops::select>({yes, no}); }

Term Term::vector(const std::vector<Sizes>& parts) const {
  std::vector<Term> pieces;
  Integers numbers;
  const auto addNumbers = [&] {
    pieces.push_back(constant(*node_, NDArrayFactory::create<int64_t>('c', {std::ssize(numbers)}, numbers)));
    numbers.clear();
  };
  for (const Sizes& part : parts) {
    if (part.value == kNoValue) {
      numbers.push_back(part.size);
      continue;
    }
    if (!numbers.empty()) addNumbers();
    pieces.emplace_back(*node_, part.value);
  }
  if (!numbers.empty() || pieces.empty()) addNumbers();
  return pieces.size() == 1 ? pieces[0] : pieces[0].concat({pieces.begin() + 1, pieces.end()}, 0);
}

Term operator+(Term a, Term b) { return a.apply<ops::add>({b}); }
Term operator-(Term a, Term b) { return a.apply<ops::subtract>({b}); }
Term operator*(Term a, Term b) { return a.apply<ops::multiply>({b}); }
Term operator/(Term a, Term b) { return a.apply<ops::divide>({b}); }
Term operator<(Term a, Term b) { return a.apply<ops::less>({b}); }
Term operator<=(Term a, Term b) { return a.apply<ops::less_equal>({b}); }
Term operator>(Term a, Term b) { return a.apply<ops::greater>({b}); }
Term operator>=(Term a, Term b) { return a.apply<ops::greater_equal>({b}); }
Term operator&(Term a, Term b) { return a && b ? a.apply<ops::boolean_and>({b}) : a ? a : b; }

Term swish(Term x, double alpha) { return alpha == 1 ? x.apply<ops::swish>() : x * (x * alpha).apply<ops::sigmoid>(); }

}  // namespace sd::graph
