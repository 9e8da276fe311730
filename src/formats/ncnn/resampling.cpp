#include "array/ndarray_factory.h"
#include "formats/ncnn/functions.h"
#include "ops/declarable/pooling.h"
#include "ops/declarable/reductions.h"
#include "ops/declarable/sampling.h"
#include "ops/declarable/unary.h"

// Pooling and Interp.
namespace sd::formats::ncnn {
namespace {

// Each window is gathered at the length of the longest, by repeating its last cell.
Term poolAdaptively(Term image, int64_t axis, int64_t cells, bool isMean) {
  if (cells == kUnset) return image;
  if (cells < 1) throw badFile("it cannot pool to {} cells", cells);
  const Term length = image.size(axis);
  const Term windows = image.vector({cells}).count().expand({1});
  const Term first = windows * length / cells;
  const Term end = ((windows + 1) * length + (cells - 1)) / cells;
  const Term taps = first + (end - first).reduce<ops::reduce_max>().count();
  const Term gathered = image.gather(taps.min(end - 1), axis);
  if (!isMean) return gathered.reduce<ops::reduce_max>({axis + 1}).squeeze({axis + 1});
  const auto along = [&](Term x) { return axis == 2 ? x.expand({2}) : x; };
  const Term sums = along(taps < end).choose(gathered, image.scalar(0)).reduce<ops::reduce_sum>({axis + 1});
  return (sums / along((end - first).cast(DataType::FLOAT32))).squeeze({axis + 1});
}

Term poolWindows(const LayerReader& layer, Term image, bool isMean) {
  enum Mode { kFull, kValid, kSameUpper, kSameLower, kModes };
  const int64_t mode = layer.choice(5, kModes);
  ops::PoolArgs args;
  ops::WindowAxis& w = args.window[2];
  ops::WindowAxis& h = args.window[1];
  w = {.kernel = layer.count(1), .stride = layer.count(2, 1)};
  h = {.kernel = layer.count(11, w.kernel), .stride = layer.count(12, w.stride)};
  if (mode == kFull || mode == kValid) {
    w.padBefore = layer.integer(3);
    w.padAfter = layer.integer(14, w.padBefore);
    h.padBefore = layer.integer(13, w.padBefore);
    h.padAfter = layer.integer(15, h.padBefore);
  } else {
    args.padding = mode == kSameUpper ? ops::PaddingMode::SameUpper : ops::PaddingMode::SameLower;
  }
  if (layer.flag(6) || mode >= kSameUpper) args.divisor = ops::PoolDivisor::WholeKernel;
  // ncnn keeps a last window that lies wholly in the padding, which ceilMode would drop.
  const bool mayBeEmpty = mode == kFull && (w.padAfter + w.stride > w.kernel || h.padAfter + h.stride > h.kernel);
  args.ceilMode = mode == kFull && !mayBeEmpty;
  for (ops::WindowAxis& axis : args.window) axis.padAfter += mayBeEmpty ? axis.stride - 1 : 0;

  if (isMean) return image.apply<ops::avgpool2d>({}, args.encode(ops::avgpool2d::kDef));
  const Term maxima = image.apply<ops::maxpool2d>({}, args.encode(ops::maxpool2d::kDef));
  return mayBeEmpty ? maxima.apply<ops::clipbyvalue>({}, {.tArgs = {std::numeric_limits<float>::lowest()}}) : maxima;
}

void pooling(LayerReader& layer) {
  const bool isMean = layer.choice(0, 2) == 1;
  const Term image = layer.input().image();
  const auto global = [&] { return isMean ? image.apply<ops::global_avgpool>() : image.apply<ops::global_maxpool>(); };
  if (layer.flag(4)) return layer.output({global().squeeze({2, 3}), 1, true});
  if (!layer.flag(7)) return layer.output(imageBlob(poolWindows(layer, image, isMean)));
  const int64_t width = layer.integer(8);
  const int64_t height = layer.integer(18, width);
  if (width == 1 && height == 1) return layer.output(imageBlob(global()));
  layer.output(imageBlob(poolAdaptively(poolAdaptively(image, 2, height, isMean), 3, width, isMean)));
}

// The height and the width that an Interp states, if it does.
Term statedSizes(const LayerReader& layer, Term image) {
  if (!layer.text(9).empty()) {
    const std::vector<Term> sizes = evaluateExpressions(layer, 9);
    if (sizes.size() > 2) throw badFile("it has {} sizes", sizes.size());
    return image.vector({sizes.size() == 2 ? sizes[1] : image.size(2), sizes[0]});
  }
  if (layer.flag(5)) return image.vector({layer.input(1).length(Extent::H), layer.input(1).length(Extent::W)});
  return layer.flag(3) && layer.flag(4) ? image.vector({layer.count(3), layer.count(4)}) : Term();
}

void interp(LayerReader& layer) {
  using Args = ops::ResizeArgs;
  const int64_t kind = layer.choice(0, 4);
  if (kind == 0) throw badFile("parameter 0, the kind of interpolation, is missing");
  Args args{.mode = static_cast<ops::Interpolation>(kind - 1), .rounding = Args::Rounding::Down, .axes = {2, 3}};
  if (layer.flag(6)) args.coordinates = Args::Coordinates::AlignCorners;
  if (args.mode == ops::Interpolation::Nearest) args.coordinates = Args::Coordinates::Asymmetric;

  // Each row of a matrix is a channel, so that only its length changes.
  const Blob& x = layer.input();
  const Term isMatrix = x.byRank([](int rank) { return Term::Integers{rank == 2 ? 1 : 0}; }).cast(DataType::BOOL);
  Term source = x.image();
  if (x.rank != 3) source = source.reshape({1, x.plain().size(0), -1, source.size(3)});
  const auto keepingRows = [&](Term pair) {
    return x.rank == 3 ? pair : isMatrix.choose(pair.scalar(1), pair.slice(0, 0, 1)).concat({pair.slice(0, 1)}, 0);
  };
  const Term scales = layer.constant(NDArrayFactory::vector({layer.real(1, 1), layer.real(2, 1)}));
  const Term sizes = statedSizes(layer, source);
  const Term y = sizes ? source.apply<ops::resize>({{}, {}, keepingRows(sizes)}, args.encode())
                       : source.apply<ops::resize>({{}, keepingRows(scales)}, args.encode());
  if (x.rank == 1 || x.rank == 3) return layer.output(imageBlob(y));
  const Term axes = x.byRank([](int rank) { return rank == 2 ? Term::Integers{1, 3} : Term::Integers{1, 2, 3}; });
  layer.output({y.reshape({y.sizes().gather(axes)}), x.rank});
}

constexpr Translator kTranslators[] = {{"Interp", interp}, {"Pooling", pooling, true}};

}  // namespace

std::span<const Translator> resamplingTranslators() { return kTranslators; }

}  // namespace sd::formats::ncnn
