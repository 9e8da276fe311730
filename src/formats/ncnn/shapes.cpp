#include "formats/ncnn/functions.h"
#include "ops/declarable/assembly.h"
#include "ops/declarable/views.h"

// Layers that only move elements.
namespace sd::formats::ncnn {
namespace {

using Integers = Term::Integers;

/// The ids of a parameter for w, h, d and c.
using ExtentIds = std::array<int, 4>;
constexpr ExtentIds kSizeIds{0, 1, 11, 2};
/// An end past any axis.
constexpr int64_t kOpen = kMaxElements;

Integers perAxis(const LayerReader& layer, const ExtentIds& ids, int rank, int64_t fallback = 0) {
  Integers values;
  for (const Extent extent : extentsOf(rank)) values.push_back(layer.integer(ids[static_cast<int>(extent)], fallback));
  return values;
}

void memoryData(LayerReader& layer) {
  const int rank = layer.flag(11) ? 4 : layer.flag(2) ? 3 : layer.flag(1) ? 2 : 1;
  const Shape shape = rank == 1 && !layer.flag(0) ? Shape{1} : perAxis(layer, kSizeIds, rank);
  constexpr Spread kValues{-1, 1};
  layer.output(
      {layer.floats(layer.flag(21, true) ? layer.weights.raw(shape, kValues) : layer.weights.tagged(shape, kValues)),
       rank});
}

void split(LayerReader& layer) {
  for (size_t i = 0; i < layer.outputCount(); ++i) layer.output(layer.input());
}

void noop(LayerReader& layer) {
  for (const Blob& input : layer.inputs()) layer.output(input);
}

void concat(LayerReader& layer) {
  Blob result = layer.input();
  for (const Blob& input : layer.inputs()) {
    result.rank = std::max(result.rank, input.rank);
    result.isBatched = result.isBatched || input.isBatched;
  }
  std::vector<Term> parts;
  for (const Blob& input : layer.inputs()) parts.push_back(result.isBatched ? input.batched() : input.value);
  layer.output(result.like(parts[0].concat({parts.begin() + 1, parts.end()}, result.axis(layer.integer(0)))));
}

void slice(LayerReader& layer) {
  const Blob& x = layer.input();
  const int64_t axis = x.axis(layer.integer(1));
  const Integers sizes = layer.integers(0);
  const Integers cuts = layer.integers(2);
  const size_t parts = layer.outputCount();
  if (cuts.empty() ? sizes.size() < parts : cuts.size() < parts - 1)
    throw badFile("it has too few sizes for {} outputs", parts);
  const Term length = x.value.size(axis);
  Term first = length.vector({0});
  for (size_t i = 0; i < parts; ++i) {
    Term end = length;
    if (cuts.empty()) {
      end = sizes[i] == kUnset ? first + (length - first) / static_cast<double>(parts - i) : first + sizes[i];
    } else if (i + 1 < parts) {
      end = length.vector({cuts[i]});
    }
    layer.output(x.like(x.value.slice(axis, first, end)));
    first = end;
  }
}

Term cropBySlices(const LayerReader& layer, Term x) {
  const auto list = [&](int id) -> Term {
    constexpr int kToExpression = 10;
    std::vector<graph::Sizes> items;
    if (layer.text(id + kToExpression).empty()) {
      for (const int64_t item : layer.integers(id)) items.emplace_back(item);
    } else {
      for (const Term item : evaluateExpressions(layer, id + kToExpression)) items.emplace_back(item);
    }
    return items.empty() ? Term() : x.vector(items);
  };
  const auto replaced = [](Term values, int64_t from, int64_t to) {
    return values.equals(values.scalar(from)).choose(values.scalar(to), values);
  };
  const Term starts = list(9);
  const Term ends = list(10);
  if (!starts || !ends) throw badFile("it needs both starts and ends");
  return x.apply<ops::slice_axes>(
      {replaced(starts, kUnset, 0), replaced(replaced(ends, kUnset, 0), 0, kOpen), list(11)});
}

Term cropByOffsets(const LayerReader& layer, const Blob& blob) {
  constexpr ExtentIds kOffsets{0, 1, 13, 2};
  constexpr ExtentIds kSizes{3, 4, 14, 5};
  constexpr ExtentIds kMargins{6, 7, 15, 8};
  if (std::ranges::min(perAxis(layer, kOffsets, kMostAxes)) < 0)
    throw unsupported("negative offsets are not supported");
  const auto listed = [&](const ExtentIds& ids) {
    return blob.byRank([&](int rank) { return perAxis(layer, ids, rank); });
  };
  const Term x = blob.plain();
  const Term starts = listed(kOffsets);
  Term sizes = listed(kSizes);
  if (layer.inputs().size() > 1) {
    sizes = x.vector({0, 0, 0, layer.input(1).plain().sizes()}).slice(0, 0 - x.sizes().sizes());
  }
  const Term ends = (starts + (sizes > 0).choose(sizes, sizes.scalar(kOpen))).min(x.sizes() - listed(kMargins));
  return x.apply<ops::slice_axes>({starts, ends.max(starts)});
}

void crop(LayerReader& layer) {
  const Blob& x = layer.input();
  const bool bySlices = !layer.integers(9).empty() || !layer.text(19).empty();
  layer.output({bySlices ? cropBySlices(layer, x.plain()) : cropByOffsets(layer, x), x.rank});
}

void reshape(LayerReader& layer) {
  const Blob& x = layer.input();
  std::vector<Term> sizes;
  if (layer.text(6).empty()) {
    const auto isSet = [&](int id) { return layer.integer(id, kUnset) != kUnset; };
    if (!isSet(0)) throw badFile("it has no sizes");
    const int rank = !isSet(1) ? 1 : !isSet(2) ? 2 : !isSet(11) ? 3 : 4;
    for (const int64_t size : perAxis(layer, kSizeIds, rank)) {
      sizes.push_back(size == 0 ? x.length(extentsOf(rank)[sizes.size()]) : x.value.vector({size}));
    }
  } else {
    sizes = evaluateExpressions(layer, 6);
    std::ranges::reverse(sizes);
  }
  // The batch is always 1, so one that joins the input changes nothing, and one among the sizes must be 1.
  constexpr int64_t kNoBatchAxis = 233;
  if (const int64_t batch = layer.integer(13, kNoBatchAxis); batch != kNoBatchAxis) {
    const Term whole = x.value.reshape({sizes.begin(), sizes.end()}).squeeze({batch});
    return layer.output(
        {whole.reshape({atLeastOneAxis(whole.sizes())}), std::max(static_cast<int>(sizes.size()) - 1, 1)});
  }
  const Term shape = x.value.vector({sizes.begin(), sizes.end()});
  layer.output(
      {.value = x.value.reshape({shape}), .rank = static_cast<int>(sizes.size()), .reshaping = {x.value, shape}});
}

void flatten(LayerReader& layer) { layer.output({layer.input().value.reshape({1, -1}), 1, true}); }

void permute(LayerReader& layer) {
  constexpr int64_t kOrders[] = {0, 24, 2, 6, 24};
  const int64_t number = layer.choice(0, kOrders[kMostAxes]);
  const Blob& x = layer.input();
  const Term order = x.byRank([&](int rank) {
    // An order of too many axes, which the op refuses.
    if (number >= kOrders[rank]) return axisOrder(kMostAxes + 1);
    AxisOrder axes = axisOrder(rank);
    for (int64_t i = 0; i < number; ++i) std::ranges::next_permutation(axes);
    return axes;
  });
  layer.output({x.plain().apply<ops::permute>({order}), x.rank});
}

// Only axes of length 1 go, so the result's rank is not known ahead.
void squeeze(LayerReader& layer) {
  const Blob& x = layer.input();
  const Integers axes = layer.integers(3);
  const Term named = x.byRank([&](int rank) {
    if (axes.empty()) return perAxis(layer, kSizeIds, rank);
    Integers flags;
    for (int i = 0; i < rank; ++i) flags.push_back(std::ranges::count(axes, i) + std::ranges::count(axes, i - rank));
    return flags;
  });
  const Term sizes = x.plain().sizes();
  const Term stays =
      (named.cast(DataType::BOOL) & sizes.equals(sizes.scalar(1))).choose(sizes.scalar(0), sizes.scalar(1));
  std::vector<graph::Sizes> kept(kMostAxes, 0);
  for (int i = 0; i < kMostAxes; ++i) kept[i] = sizes.slice(0, i, stays.slice(0, i, i + 1).product() + i);
  layer.output({x.value.reshape({atLeastOneAxis(sizes.vector(kept))})});
}

void expandDims(LayerReader& layer) {
  const Blob& x = layer.input();
  const Integers axes = layer.integers(3);
  if (axes.empty()) throw badFile("parameter 3, its axes, is missing");
  layer.output({x.plain().expand(axes), x.rank == Blob::kAnyRank ? x.rank : x.rank + static_cast<int>(axes.size())});
}

void tile(LayerReader& layer) {
  const Blob& x = layer.input();
  const Integers listed = layer.integers(2);
  const auto count = static_cast<int>(listed.size());
  const Term shape = x.lengths([&](int rank) {
    Integers axes = axisOrder(rank);
    while (std::ssize(axes) < count) axes.insertAt(0, -1);
    return axes;
  });
  const Term repeats = x.byRank([&](int rank) {
    Integers times = listed;
    while (std::ssize(times) < rank) times.insertAt(0, 1);
    const int64_t axis = layer.integer(0) + (layer.integer(0) < 0 ? rank : 0);
    if (count == 0 && axis >= 0 && axis < rank) times[axis] = layer.count(1, 1);
    return times;
  });
  layer.output({x.value.reshape({shape}).apply<ops::tile>({repeats}),
                x.rank == Blob::kAnyRank ? x.rank : std::max(x.rank, count)});
}

void shuffleChannel(LayerReader& layer) {
  const Term x = layer.input().image();
  const int64_t groups = layer.count(0, 1);
  const Term split = layer.flag(1) ? x.reshape({1, -1, groups, x.sizes(2)}) : x.reshape({1, groups, -1, x.sizes(2)});
  layer.output(imageBlob(split.permute({0, 2, 1, 3, 4}).reshape({x.sizes()})));
}

void pixelShuffle(LayerReader& layer) {
  const Term x = layer.input().image();
  const int64_t r = layer.count(0, 1);
  const Term blocks = layer.choice(1, 2) == 0 ? x.reshape({1, -1, r, r, x.sizes(2)}).permute({0, 1, 4, 2, 5, 3})
                                              : x.reshape({1, r, r, -1, x.sizes(2)}).permute({0, 3, 4, 1, 5, 2});
  layer.output(imageBlob(blocks.reshape({1, -1, x.sizes(2) * r})));
}

void reorg(LayerReader& layer) {
  const Term x = layer.input().image();
  const int64_t r = layer.count(0, 1);
  const Term height = x.size(2) / r;
  const Term width = x.size(3) / r;
  const Term blocks = x.slice(2, 0, height * r).slice(3, 0, width * r).reshape({1, -1, height, r, width, r});
  const Term deep = blocks.permute(layer.choice(1, 2) == 0 ? Integers{0, 1, 3, 5, 2, 4} : Integers{0, 3, 5, 1, 2, 4});
  layer.output(imageBlob(deep.reshape({1, -1, height, width})));
}

void padding(LayerReader& layer) {
  constexpr ops::PadMode kModes[] = {ops::PadMode::Constant, ops::PadMode::Edge, ops::PadMode::Reflect};
  const Blob& x = layer.input();
  const Term pads = x.byRank([&](int rank) {
    Integers all;
    for (const ExtentIds& ids : {ExtentIds{2, 0, 7, 7}, ExtentIds{3, 1, 8, 8}}) {
      Integers side = perAxis(layer, ids, rank);
      if (std::ranges::min(side) < 0) throw unsupported("negative paddings are not supported");
      if (rank == kMostAxes) side[0] = 0;
      if (x.isBatched) all.push_back(0);
      all.append(side.begin(), side.end());
    }
    return all;
  });
  const ops::PadArgs args{.mode = kModes[layer.choice(4, std::size(kModes))], .value = layer.real(5)};
  Blob y = x.like(x.value.apply<ops::pad>({pads}, args.encode()));
  y.isQuantized = x.isQuantized;
  const Term values = layer.flag(6) ? layer.readVector(layer.count(6), kShifts) : Term();
  if (values && args.mode == ops::PadMode::Constant) {
    const Term inside = x.value.scalar(1).fill({x.value.sizes()}).apply<ops::pad>({pads}) > 0;
    y.value = inside.choose(y.value, y.perChannel(values));
  }
  layer.output(y);
}

constexpr Translator kTranslators[] = {
    {"Concat", concat, true},   {"Crop", crop, true},       {"ExpandDims", expandDims, true},
    {"Flatten", flatten, true}, {"MemoryData", memoryData}, {"Noop", noop},
    {"Padding", padding},       {"Permute", permute, true}, {"PixelShuffle", pixelShuffle, true},
    {"Reorg", reorg, true},     {"Reshape", reshape, true}, {"ShuffleChannel", shuffleChannel, true},
    {"Slice", slice, true},     {"Split", split, true},     {"Squeeze", squeeze, true},
    {"Tile", tile, true},
};

}  // namespace

std::span<const Translator> shapeTranslators() { return kTranslators; }

}  // namespace sd::formats::ncnn
