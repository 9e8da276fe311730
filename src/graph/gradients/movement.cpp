// Gradients of ops that move elements.

#include "graph/gradients/backward.h"
#include "ops/declarable/assembly.h"
#include "ops/declarable/filtering.h"
#include "ops/declarable/indexing.h"
#include "ops/declarable/pooling.h"
#include "ops/declarable/reductions.h"
#include "ops/declarable/scatter.h"
#include "ops/declarable/selection.h"
#include "ops/declarable/transformer.h"
#include "ops/declarable/views.h"

namespace sd::graph {
namespace {

using ops::ScatterMode;

Term flat(Term x) { return x.reshape({x.sizes().product()}); }

void reshapeBack(Backward& g) { g.dy().reshape({g.input(0).sizes()}).output(); }

void permute(Backward& g) {
  const Shape& order = g.args().iArgs;
  if (!g.optionalInput(1) && order.empty()) return g.reapply(g.dy(), {}).output();
  const Term given = g.optionalInput(1) ? flat(g.input(1)) : g.dy().vector({order.begin(), order.end()});
  const Term axes = given.sizes().count();
  g.dy().apply<ops::permute>({axes.apply<ops::scatter_upd>({given, axes})}).output();
}

// The place of each element of x in c order, counting from 1, so that an op's own zeros stand for no place.
Term placesOf(Term x) { return (x.sizes().product().count() + 1).reshape({x.sizes()}); }

// Sums `values` into an array like x, at those places.
Term sumAt(Term places, Term values, Term x) {
  const Term sums = values.scalar(0).fill({x.sizes().product() + 1});
  return sums.apply<ops::scatter_add>({flat(places), flat(values)}).slice(0, 1).reshape({x.sizes()});
}

// For any op that copies elements of input 0: runs it on their places.
void byPlaces(Backward& g) { sumAt(g.reapply(placesOf(g.input(0)), g.inputsFrom(1)), g.dy(), g.input(0)).output(); }

void split(Backward& g) {
  std::vector<Term> rest;
  for (size_t i = 1; i < g.node().outputs.size(); ++i) rest.push_back(g.dy(i));
  g.dy().concat(rest, g.args().i(&g.op() == &ops::split::kDef ? 1 : 0, 0)).output();
}

// A part's length comes from its number of elements, since scalars and empty arrays need not have the axis.
void concat(Backward& g) {
  const int64_t axis = g.args().i(0, 0);
  const Term dy = g.dy();
  const Term perPosition = dy.sizes().product() / dy.size(axis);
  Term first = dy.vector({0});
  for (size_t i = 0; i < g.node().inputs.size(); ++i) {
    const Term end = first + g.input(i).sizes().product() / perPosition;
    if (g.wants(i)) dy.slice(axis, first, end).reshape({g.input(i).sizes()}).output(i);
    first = end;
  }
}

void gather(Backward& g) {
  const int64_t axis = g.args().i(0, 0);
  const Term x = g.input(0);
  if (axis == 0) return zerosLike(x).apply<ops::scatter_add>({g.input(1), g.dy()}).output();
  const Term indices = flat(g.input(1));
  const Term outer = x.sizes(0, axis).product();
  const Term inner = x.sizes(axis == -1 ? kMaxRank : axis + 1).product();
  const Term slices = g.dy().reshape({outer, indices.sizes(), inner}).permute({1, 0, 2});
  const Term sums = x.scalar(0).fill({x.size(axis), outer, inner}).apply<ops::scatter_add>({indices, slices});
  sums.permute({1, 0, 2}).reshape({x.sizes()}).output();
}

void addAlongAxis(Backward& g, Term indices, int64_t axis) {
  const ops::OpArgs args{.iArgs = {axis, static_cast<int64_t>(ScatterMode::Add)}};
  zerosLike(g.input(0)).apply<ops::scatter_elements>({indices, g.dy()}, args).output();
}

void pad(Backward& g) {
  using ops::PadArgs;
  PadArgs args = PadArgs::from(g.args());
  args.value = 0;
  const Term paddings = g.optionalInput(PadArgs::kPaddings);
  const Term axes = g.optionalInput(PadArgs::kAxes);
  const auto padded = [&](Term x, Term by) { return x.apply<ops::pad>({by, {}, axes}, args.encode()); };
  const Term x = g.input(0);
  if (args.mode != ops::PadMode::Constant) return sumAt(padded(placesOf(x), paddings), g.dy(), x).output();
  if (g.wants(PadArgs::kValue)) {
    const Term added = 1 - padded(x.scalar(1).fill({x.sizes()}), paddings);
    const Term value = g.input(PadArgs::kValue);
    (g.dy() * added).reduce<ops::reduce_sum>().castLike(value).reshape({value.sizes()}).output(PadArgs::kValue);
  }
  for (int64_t& padding : args.paddings) padding = -padding;
  padded(g.dy(), paddings ? 0 - paddings : paddings).output();
}

void fill(Backward& g) {
  if (g.wants(1)) g.dy().reduce<ops::reduce_sum>().castLike(g.input(1)).reshape({g.input(1).sizes()}).output(1);
}

// `read` takes from an array what the scatter updates, and `add` adds to it there.
void scatter(Backward& g, ScatterMode mode, FunctionRef<Term(Term)> read, FunctionRef<Term(Term, Term)> add) {
  const Term updates = g.input(2);
  const auto at = [&](Term x) { return read(x).reshape({updates.sizes()}); };
  if (mode == ScatterMode::Replace) {
    // Of repeated indices, only the last update counts.
    const Term x = g.input(0);
    const Term winners = g.reapply(zerosLike(placesOf(x)), {g.input(1), placesOf(updates)});
    where(winners.equals(winners.scalar(0)), g.dy()).output(0);
    return sumAt(winners, g.dy(), updates).output(2);
  }
  if (mode == ScatterMode::Maximum || mode == ScatterMode::Minimum) {
    // Equal winners share.
    const Term keeps = g.input(0).equals(g.result()).castLike(updates);
    const Term wins = updates.equals(at(g.result())).castLike(updates);
    const Term share = g.dy() / add(keeps, wins);
    (keeps * share).output(0);
    return (wins * at(share)).output(2);
  }
  if (mode == ScatterMode::Multiply || mode == ScatterMode::Divide) {
    g.reapply(g.dy(), {g.input(1), updates}).output(0);
    if (mode == ScatterMode::Divide) return (0 - at(g.dy() * g.result()) / updates).output(2);
    // The product of the other factors, which is zero if one of those is.
    const Term zeros = updates.equals(updates.scalar(0)).castLike(updates);
    const Term others = at(g.dy() * g.reapply(g.input(0), {g.input(1), updates + zeros})) / (updates + zeros);
    return where(at(add(zerosLike(g.dy()), zeros)).equals(zeros), others).output(2);
  }
  g.dy().output(0);
  (mode == ScatterMode::Add ? at(g.dy()) : 0 - at(g.dy())).output(2);
}

template <ScatterMode kMode>
void scatterRows(Backward& g) {
  scatter(
      g, kMode, [&](Term dy) { return dy.gather(g.input(1)); },
      [&](Term x, Term more) { return x.apply<ops::scatter_add>({g.input(1), more}); });
}

constexpr auto kAdd = static_cast<int64_t>(ScatterMode::Add);

void scatterSlices(Backward& g) {
  scatter(
      g, ScatterMode(g.args().i(0, 0)), [&](Term dy) { return dy.apply<ops::gather_nd>({g.input(1)}); },
      [&](Term x, Term more) { return x.apply<ops::scatter_nd_update>({g.input(1), more}, {.iArgs = {kAdd}}); });
}

void scatterElements(Backward& g) {
  scatter(
      g, ScatterMode(g.args().i(1, 0)),
      [&](Term dy) { return dy.apply<ops::gather_elements>({g.input(1)}, {.iArgs = {g.args().i(0, 0)}}); },
      [&](Term x, Term more) {
        return x.apply<ops::scatter_elements>({g.input(1), more}, {.iArgs = {g.args().i(0, 0), kAdd}});
      });
}

void imageToColumns(Backward& g) {
  const Term x = g.input(0);
  const Term places = placesOf(x).cast(DataType::DOUBLE).apply<ops::im2col>({}, {.iArgs = g.args().iArgs});
  sumAt(places.cast(DataType::INT64), g.dy(), x).output();
}

void additiveMask(Backward& g) {
  const Term mask = g.input(0);
  g.dy().slice(-1, 0, mask.size(-1)).castLike(mask).output();
}

constexpr GradientRule kRules[] = {
    {&ops::reshape::kDef, reshapeBack},
    {&ops::flatten_2d::kDef, reshapeBack},
    {&ops::squeeze::kDef, reshapeBack},
    {&ops::expand_dims::kDef, reshapeBack},
    {&ops::align_axis::kDef, reshapeBack},
    {&ops::permute::kDef, permute},
    {&ops::transpose::kDef, permute},
    {&ops::broadcast_to::kDef, [](Backward& g) { g.outputSummed(0, g.dy()); }},
    {&ops::split::kDef, split},
    {&ops::split_v::kDef, split},
    {&ops::concat::kDef, concat},
    {&ops::gather::kDef, gather},
    {&ops::gather_elements::kDef, [](Backward& g) { addAlongAxis(g, g.input(1), g.args().i(0, 0)); }},
    {&ops::top_k::kDef, [](Backward& g) { addAlongAxis(g, g.result(1), g.args().i(1, -1)); }},
    {&ops::gather_nd::kDef, byPlaces},
    {&ops::tile::kDef, byPlaces},
    {&ops::compress::kDef, byPlaces},
    {&ops::im2col::kDef, imageToColumns},
    {&ops::pad::kDef, pad},
    {&ops::fill::kDef, fill},
    {&ops::scatter_upd::kDef, scatterRows<ScatterMode::Replace>},
    {&ops::scatter_add::kDef, scatterRows<ScatterMode::Add>},
    {&ops::scatter_sub::kDef, scatterRows<ScatterMode::Subtract>},
    {&ops::scatter_mul::kDef, scatterRows<ScatterMode::Multiply>},
    {&ops::scatter_div::kDef, scatterRows<ScatterMode::Divide>},
    {&ops::scatter_max::kDef, scatterRows<ScatterMode::Maximum>},
    {&ops::scatter_min::kDef, scatterRows<ScatterMode::Minimum>},
    {&ops::scatter_nd_update::kDef, scatterSlices},
    {&ops::scatter_elements::kDef, scatterElements},
    {&ops::additive_mask::kDef, additiveMask},
    {&ops::non_zero::kDef},
    {&ops::maxpool_positions::kDef},
    {&ops::suppress_boxes::kDef},
};

}  // namespace

GradientRules movementGradients() { return kRules; }

}  // namespace sd::graph
