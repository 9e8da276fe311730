#include <cfloat>
#include <cmath>

#include "graph/composed/composed.h"
#include "ops/common/rules.h"
#include "ops/declarable/assembly.h"
#include "ops/declarable/filtering.h"
#include "ops/declarable/indexing.h"
#include "ops/declarable/pairwise.h"
#include "ops/declarable/reductions.h"
#include "ops/declarable/scatter.h"
#include "ops/declarable/unary.h"
#include "ops/declarable/views.h"

namespace sd::graph {
namespace {

using enum DataType;
using ops::ScatterMode;

Term reversed(Term x) { return x.apply<ops::transpose>(); }
Term lengthOf(Term x, int64_t axis) { return x.sizes().gather(x.vector({axis})); }

Results stack(const Use& u) {
  const int64_t axis = u.args.i(0, 0);
  std::vector<Term> rest;
  for (size_t i = 1; i < u.count(); ++i) rest.push_back(u[i].expand({axis}));
  return u[0].expand({axis}).concat(rest, axis);
}

Results unstack(const Use& u) {
  const int64_t axis = u.args.i(0, 0);
  const NDArray* x = u.known(0);
  const int64_t count = x != nullptr ? x->sizeAt(axis) : static_cast<int64_t>(u.outputs);
  ops::inRange(count, 1, 1 << 14, "the number of parts");
  Results parts = u[0].applyAll(ops::split::kDef, count, {}, {.iArgs = {count, axis}});
  for (Term& part : parts) part = part.squeeze({axis});
  return parts;
}

Results reverse(const Use& u) {
  const Term axes = u.integers(1);
  const Term back = axes * 0 - 1;
  return u[0].apply<ops::slice_axes>({back, back * static_cast<double>(2 * kMaxElements), axes, back});
}

Results reverseSequences(const Use& u) {
  const int64_t axis = u.args.i(0);
  const Term lengths = u[1].cast(INT64).alongAxis(u.args.i(1, 0), u[0]);
  const Term places = u[0].positions(axis);
  const Term sources = (places < lengths).choose(lengths - places - 1, places).broadcastTo({u[0].sizes()});
  return u[0].apply<ops::gather_elements>({sources}, {.iArgs = {axis}});
}

Results repeat(const Use& u) {
  if (u.args.iArgs.size() != 2) throw unsupported("it takes one count and the axis, not {}", u.args.iArgs);
  const Term times = u.vector({ops::inRange(u.args.i(0), 1, INT32_MAX, "the count")});
  return u[0].gather((lengthOf(u[0], u.args.i(1)) * times).count() / times, u.args.i(1));
}

Results flatten(const Use& u) {
  std::vector<Term> parts;
  parts.reserve(u.count());
  for (size_t i = 0; i < u.count(); ++i)
    parts.push_back((u.args.i(0, 'c') == 'f' ? reversed(u[i]) : u[i]).reshape({-1}));
  return u.call("concat", parts);
}

Results oneHot(const Use& u) {
  const int64_t axis = u.args.i(0, -1);
  const Term depth = u.args.iArgs.size() > 1 ? u.vector({u.args.i(1)}) : u[1].cast(INT64);
  const Term indices = u[0].cast(INT64).expand({axis});
  const Term like = u.optional(2) && u.args.dArgs.empty() ? u[2] : u.scalar(0, u.args.d(0, FLOAT32));
  return indices.equals(depth.count().alongAxis(axis, indices))
      .choose(u.number(2, 0, 1, like), u.number(3, 1, 0, like));
}

Results sequenceMask(const Use& u) {
  const Term lengths = u[0].cast(INT64);
  const Term width = u.optional(1)           ? u[1].cast(INT64)
                     : !u.args.iArgs.empty() ? u.vector({u.args.i(0)})
                                             : lengths.reduce<ops::reduce_max>();
  return (width.count() < lengths.expand({-1})).cast(u.args.d(0, BOOL));
}

Results filledLike(const Use& u, double value) {
  return (u.args.dArgs.empty() ? u[0].scalar(value) : u.scalar(value, u.args.dArgs[0])).fill({u[0].sizes()});
}

Results linSpace(const Use& u) {
  const bool isGiven = u.count() > 0;
  const Term start = isGiven ? u[0].cast(DOUBLE) : u.scalar(u.args.t(0), DOUBLE);
  const Term stop = isGiven ? u[1].cast(DOUBLE) : u.scalar(u.args.t(1), DOUBLE);
  const Term count = isGiven ? u[2].cast(INT64) : u.vector({u.args.i(0)});
  const Term values = start + count.count().cast(DOUBLE) * divideOrZero(stop - start, count.cast(DOUBLE) - 1);
  return isGiven && u.args.dArgs.empty() ? values.castLike(u[0]) : values.cast(u.args.d(0, FLOAT32));
}

Term identityOf(Term rows, Term columns) { return rows.count().expand({1}).equals(columns.count()); }

Results eye(const Use& u) {
  // An order's marker may come first.
  const size_t first = u.args.i(0, 0) < 0 ? 1 : 0;
  const Term rows = u.optional(0) ? u.integers(0) : u.vector({u.args.i(first)});
  const Term columns = u.optional(1)   ? u.integers(1)
                       : u.optional(0) ? rows
                                       : u.vector({u.args.i(first + 1, u.args.i(first))});
  const DataType type = dataTypeFromNumber(convertElement<int64_t>(u.args.t(0, static_cast<int>(FLOAT32))));
  return identityOf(rows, columns).cast(u.args.d(0, type)).broadcastTo({u.integers(2, first + 2), rows, columns});
}

Results diag(const Use& u) {
  const Term flat = u[0].reshape({-1});
  return identityOf(flat.sizes(), flat.sizes()).choose(flat, flat.scalar(0)).reshape({u[0].sizes(), u[0].sizes()});
}

Term diagonal(Term x) {
  constexpr int64_t kRest = ops::RelabelArgs::kEllipsis;
  const Term side = x.size(-1).min(x.size(-2));
  return x.slice(-1, 0, side)
      .slice(-2, 0, side)
      .apply<ops::relabel>({}, ops::RelabelArgs{{kRest, 0, 0}, {kRest, 0}}.encode());
}

Results where(const Use& u) {
  if (u.count() == 1) return reversed(u[0].apply<ops::non_zero>());
  return u[0].cast(BOOL).alongAxis(0, u[1]).choose(u[1], u[2]);
}

Term scatter(Term x, Term indices, Term updates, ScatterMode mode) {
  return x.apply<ops::scatter_nd_update>({indices, updates}, {.iArgs = {static_cast<int64_t>(mode)}});
}

// Rows with the same id, combined.
class Segments {
 public:
  /// Sorted ids end with the last segment; otherwise an input or an argument gives their number.
  Segments(const Use& u, bool sorted) : u_(u), x_(u[0]), ids_(u[1].cast(INT64)) {
    count_ = sorted          ? (ids_.reduce<ops::reduce_max>() + 1).max(ids_.scalar(0)).reshape({1})
             : u.optional(2) ? u.integers(2)
                             : u.vector({u.args.i(0)});
    // Scatters would count a negative id from the end.
    ids_ = (ids_ < 0).choose(ids_ - count_, ids_);
    shape_ = count_.concat({x_.sizes().slice(0, ids_.sizes().sizes())}, 0);
  }

  Term fold(std::string_view scatterOp, Term start) const {
    return u_.call(scatterOp, {start.fill({shape_}), ids_, x_});
  }
  Term sum() const { return fold("scatter_add", x_.scalar(0)); }
  Term product() const { return fold("scatter_mul", x_.scalar(1)); }
  Term mean() const { return sum() / sizes().max(x_.scalar(1)); }
  Term overRoot() const { return sum() / sizes().max(x_.scalar(1)).apply<ops::sqrt>(); }
  /// `empty` stands where no row has the id.
  Term extreme(bool largest, double empty) const {
    const Term found = fold(largest ? "scatter_max" : "scatter_min", x_.scalar(largest ? -HUGE_VAL : HUGE_VAL));
    return (sizes() > 0).choose(found, x_.scalar(empty));
  }

 private:
  Term sizes() const {
    const Term ones = ids_.scalar(1).fill({ids_.sizes()});
    const Term counts = u_.call("scatter_add", {ids_.scalar(0).fill({count_}), ids_, ones});
    return counts.castLike(x_).apply<ops::align_axis>({shape_}, {.iArgs = {0}});
  }

  const Use& u_;
  Term x_;
  Term ids_;
  Term count_;
  Term shape_;
};

#define SD_SEGMENTS(NAME, MEANING, SORTED, UNSORTED)                                                        \
  {"segment_" NAME, "x, ids: " MEANING " of the rows with each id, up to the highest", 2, 2,                \
   [](const Use& u) -> Results { return Segments(u, true).SORTED; }},                                       \
  {                                                                                                         \
    "unsorted_segment_" NAME, "x, ids, segments?: " MEANING " of the rows with each id. I: segments", 2, 3, \
        [](const Use& u) -> Results { return Segments(u, false).UNSORTED; }                                 \
  }

// clang-format off
constexpr ComposedOp kOps[] = {
    {"stack", "arrays: joined along a new axis. I: axis = 0", 1, kAnyNumber, stack},
    {"unstack", "x: its slices along an axis, without that axis. I: axis = 0", 1, 1, unstack},
    {"concat_v2", "arrays, axis: joined along that axis", 2, kAnyNumber,
     [](const Use& u) -> Results { return u.call("concat", u.from(0), {.bArgs = {true}}); }},
    {"flatten", "arrays: all of their elements as one vector. I: the order's letter = c", 1, kAnyNumber, flatten},
    {"identity_n", "arrays: themselves", 1, kAnyNumber,
     [](const Use& u) {
       Results all;
       for (size_t i = 0; i < u.count(); ++i) all.push_back(u[i]);
       return all;
     }},
    {"noop", "any inputs: false", 0, kAnyNumber, [](const Use& u) -> Results { return u.scalar(0, BOOL); }},
    {"reverse", "x, axes?: backwards along some axes. I: axes", 1, 2, reverse},
    {"reverse_sequence", "x, lengths: the start of each sequence backwards. I: timeAxis, batchAxis = 0", 2, 2,
     reverseSequences},
    {"repeat", "x: each slice along an axis several times. I: count, axis", 1, 1, repeat},
    {"mirror_pad", "x, paddings: mirrored at the edges. I: withEdge = 0", 2, 2,
     [](const Use& u) -> Results { return u[0].apply<ops::pad>({u[1]}, {.iArgs = {u.args.i(0, 0) == 0 ? 1 : 2}}); }},
    {"embedding_lookup", "table, indices: those rows", 2, 2, [](const Use& u) -> Results { return u[0].gather(u[1]); }},
    {"Where", "condition, x?, y?: x or y, by leading axes; or else the positions where it holds", 1, 3, where},

    {"rank", "x: its number of axes", 1, 1,
     [](const Use& u) -> Results { return u[0].sizes().apply<ops::size>().cast(INT32); }},
    {"size_at", "x: the length of one axis. I: axis", 1, 1,
     [](const Use& u) -> Results { return lengthOf(u[0], u.args.i(0)).reshape({}); }},
    {"zeros_as", "x: zeros of its shape. D: type", 1, 1, [](const Use& u) { return filledLike(u, 0); }},
    {"ones_as", "x: ones of its shape. D: type", 1, 1, [](const Use& u) { return filledLike(u, 1); }},
    {"onehot", "indices, depth?, on?, off?: a new axis that marks each. I: axis = -1, depth. T: on = 1, off = 0. D: type",
     1, 4, oneHot},
    {"sequence_mask", "lengths, width?: which positions lie within each length. I: width. D: type = bool", 1, 2,
     sequenceMask},
    {"lin_space", "start?, stop?, count?: evenly spaced values. T: start, stop. I: count. D: type", 0, 3, linSpace},
    {"eye", "rows?, columns?, batch?: identity matrices. I: rows, columns. D: type", 0, 3, eye},
    {"diag", "x: zeros with x on the diagonal", 1, 1, diag},
    {"matrix_diag_part", "x: the diagonal of each matrix", 1, 1, [](const Use& u) -> Results { return diagonal(u[0]); }},
    {"diag_part", "x: the diagonal of a square matrix", 1, 1,
     [](const Use& u) -> Results { return u[0].apply<ops::relabel>({}, ops::RelabelArgs{{0, 0}, {0}}.encode()); }},
    {"trace", "x: the sum of each matrix's diagonal", 1, 1,
     [](const Use& u) -> Results { return diagonal(u[0]).apply<ops::reduce_sum>({}, {.iArgs = {-1}}); }},

    {"scatter_update", "x, indices, updates: x with those rows replaced", 3, 3,
     [](const Use& u) -> Results { return u[0].apply<ops::scatter_upd>(u.from(1)); }},
    {"scatter_nd_add", "x, indices, updates: x with the updates added at those positions", 3, 3,
     [](const Use& u) -> Results { return scatter(u[0], u[1], u[2], ScatterMode::Add); }},
    {"scatter_nd_sub", "x, indices, updates: x with the updates taken from those positions", 3, 3,
     [](const Use& u) -> Results { return scatter(u[0], u[1], u[2], ScatterMode::Subtract); }},
    {"scatter_nd", "indices, updates, shape: zeros with the updates added at those positions", 3, 3,
     [](const Use& u) -> Results { return scatter(u[1].scalar(0).fill({u.integers(2)}), u[0], u[1], ScatterMode::Add); }},
    SD_SEGMENTS("sum", "the sum", sum(), sum()),
    SD_SEGMENTS("mean", "the mean", mean(), mean()),
    SD_SEGMENTS("prod", "the product", product(), product()),
    SD_SEGMENTS("max", "the maximum", extreme(true, 0), extreme(true, -FLT_MAX)),
    SD_SEGMENTS("min", "the minimum", extreme(false, 0), extreme(false, FLT_MAX)),
    {"unsorted_segment_sqrt_n", "x, ids, segments?: each id's sum over the root of its count. I: segments", 2, 3,
     [](const Use& u) -> Results { return Segments(u, false).overRoot(); }},
};
// clang-format on

Results concatOnLastInput(const Use& u) {
  std::vector<Term> arrays = u.from(0);
  arrays.pop_back();
  return u.call("concat", arrays, {.iArgs = {u.integer(arrays.size())}});
}

Results splitOnInput(const Use& u) {
  const NDArray* first = u.known(0);
  const size_t axis = first != nullptr && first->isScalar() ? 0 : 1;
  const int64_t parts = ops::inRange(u.args.i(0), 1, 1 << 14, "the number of parts");
  return u[1 - axis].applyAll(ops::split::kDef, parts, {}, {.iArgs = {parts, u.integer(axis)}});
}

Results gatherOtherwise(const Use& u) {
  if (u.optional(2)) return u[0].gather(u[1], u.integer(2));
  const Term indices = u.integers(1, 1);
  return u[0].gather(u.args.iArgs.size() == 2 && !u.optional(1) ? indices.reshape({}) : indices, u.args.i(0));
}

// The alphas span x's axes but the first and the listed ones.
Results preluOnSharedAxes(const Use& u) {
  const Term shared = u.vector({0}).concat({u.vector(u.args.iArgs)}, 0);
  const Term shape = u[0].sizes().apply<ops::scatter_upd>({shared, shared * 0 + 1});
  return u[0].apply<ops::prelu>({u[1].reshape({shape})});
}

}  // namespace

ComposedOps composedShapes() { return kOps; }

const ComposedOp* rareFormOf(const ops::OpDef& op, const ops::OpArgs& args, size_t inputs) {
  static constexpr ComposedOp kConcat{"concat", "", 2, kAnyNumber, concatOnLastInput};
  static constexpr ComposedOp kSplit{"split", "", 2, 2, splitOnInput};
  static constexpr ComposedOp kSplitV{"split_v", "", 3, 3, [](const Use& u) -> Results {
                                        return u[0].applyAll(ops::split_v::kDef, u.outputs, {u[1]},
                                                             {.iArgs = {u.integer(2)}});
                                      }};
  static constexpr ComposedOp kGather{"gather", "", 1, 3, gatherOtherwise};
  static constexpr ComposedOp kPrelu{"prelu", "", 2, 2, preluOnSharedAxes};
  if (&op == &ops::concat::kDef && args.b(0, false)) return &kConcat;
  if (&op == &ops::split::kDef && inputs == 2) return &kSplit;
  if (&op == &ops::split_v::kDef && inputs == 3) return &kSplitV;
  if (&op == &ops::gather::kDef && (inputs == 3 || (inputs == 1 && args.iArgs.size() > 1))) return &kGather;
  return &op == &ops::prelu::kDef && !args.iArgs.empty() ? &kPrelu : nullptr;
}

}  // namespace sd::graph
