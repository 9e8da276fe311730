#include <cmath>

#include "array/ndarray_factory.h"
#include "formats/ncnn/layer_reader.h"
#include "ops/declarable/normalization.h"
#include "ops/declarable/reductions.h"
#include "ops/declarable/selection.h"
#include "ops/declarable/unary.h"

namespace sd::formats::ncnn {
namespace {

/// Widths and heights, in turn, as [n,2].
Term pairs(const LayerReader& layer, const std::vector<float>& sizes) {
  return layer.constant(NDArrayFactory::create<float>('c', {std::ssize(sizes) / 2, 2}, sizes));
}

/// The width and the height.
Term planeOf(const Blob& blob) {
  return blob.value.vector({blob.length(Extent::W), blob.length(Extent::H)}).cast(DataType::FLOAT32);
}

/// [h,w,1,2]: each cell's x and y.
Term cellsOf(const Blob& map) {
  const Term height = map.length(Extent::H);
  const Term width = map.length(Extent::W);
  const Term x = width.count().expand({1, 2}).broadcastTo({height, width, 1, 1});
  const Term y = height.count().expand({1, 2, 3}).broadcastTo({height, width, 1, 1});
  return x.concat({y}, 3).cast(DataType::FLOAT32);
}

/// [n,4], from pairs along the last axis.
Term corners(Term centres, Term sizes) {
  const Term half = sizes * 0.5;
  return (centres - half).concat({centres + half}, -1).reshape({-1, 4});
}

Term joined(const std::vector<Term>& parts) { return parts[0].concat({parts.begin() + 1, parts.end()}, 0); }

std::vector<float> priorSizes(const LayerReader& layer) {
  const std::vector<float> least = layer.reals(0);
  const std::vector<float> most = layer.reals(1);
  const std::vector<float> ratios = layer.reals(2);
  if (least.empty() || (!most.empty() && most.size() != least.size())) {
    throw badFile("it has {} minimum and {} maximum sizes", least.size(), most.size());
  }
  constexpr size_t kMostShapes = 1 << 16;
  if (least.size() * ratios.size() > kMostShapes) throw unsupported("it has over {} shapes of box", kMostShapes);
  std::vector<float> sizes;
  for (size_t i = 0; i < least.size(); ++i) {
    sizes.insert(sizes.end(), 2, least[i]);
    if (!most.empty()) sizes.insert(sizes.end(), 2, std::sqrt(least[i] * most[i]));
    for (const float ratio : ratios) {
      const float width = least[i] * std::sqrt(ratio);
      const float height = least[i] / std::sqrt(ratio);
      sizes.insert(sizes.end(), {width, height});
      if (layer.flag(7, true)) sizes.insert(sizes.end(), {height, width});
    }
  }
  return sizes;
}

void priorBox(LayerReader& layer) {
  if (layer.inputs().size() < 2 && layer.integer(9) == kUnset) throw unsupported("MXNet's form is not supported");
  const auto orAutomatic = [&](float width, float height, const auto& automatic) {
    const Term stated = layer.constant(NDArrayFactory::vector({width, height}));
    return width != kUnset && height != kUnset ? stated
                                               : stated.equals(stated.scalar(kUnset)).choose(automatic(), stated);
  };
  const Blob& map = layer.input();
  const Term image = orAutomatic(layer.integer(9), layer.integer(10), [&] { return planeOf(layer.input(1)); });
  // Parameters 14 and 15 are mmdetection's variants.
  const Term step = orAutomatic(layer.real(11, kUnset), layer.real(12, kUnset), [&] {
    const Term exact = image / planeOf(map);
    return layer.flag(14) ? exact.apply<ops::ceil>() : exact;
  });
  const Term centres = cellsOf(map) * step + (layer.flag(15) ? step - 1 : step) * layer.real(13);
  Term boxes = corners(centres / image, pairs(layer, priorSizes(layer)) / image);
  if (layer.flag(8)) boxes = boxes.apply<ops::clipbyvalue>({}, {.tArgs = {0, 1}});
  const Term variances = layer.constant(
      NDArrayFactory::vector({layer.real(3, 0.1F), layer.real(4, 0.1F), layer.real(5, 0.2F), layer.real(6, 0.2F)}));
  layer.output({boxes.concat({variances.broadcastTo({boxes.sizes()})}, 0).reshape({2, -1}), 2});
}

void detectionOutput(LayerReader& layer) {
  if (layer.integer(0) == kUnset) throw unsupported("MXNet's form is not supported");
  const Term priors = layer.input(2).value.reshape({2, -1, 2, 2});
  const Term low = priors.at(0, 0).at(1, 0);
  const Term high = priors.at(0, 0).at(1, 1);
  const Term offsets = layer.input(0).value.reshape({-1, 2, 2}) * priors.at(0, 1);
  const Term sizes = high - low;
  const Term boxes = corners((low + high) * 0.5 + offsets.at(1, 0) * sizes, sizes * offsets.at(1, 1).apply<ops::exp>());
  // Class 0 is the background.
  const Term scores = layer.input(1).value.reshape({-1, layer.count(0)}).slice(1, 1);
  const ops::DetectionArgs args{layer.count(2, 300), layer.count(3, 100), layer.real(1, 0.05F), layer.real(4, 0.5F)};
  layer.output({boxes.apply<ops::best_detections>({scores}, args.encode()), 2});
}

// The sizes that the boxes of one input are multiples of.
Term anchorsOf(const LayerReader& layer, size_t input, bool isVersion3) {
  const size_t boxes = layer.count(1, 5);
  const std::vector<float> anchors = layer.reals(4);
  const std::vector<float> mask = layer.reals(5);
  const std::vector<float> strides = layer.reals(6);
  if (isVersion3 && (mask.size() < (input + 1) * boxes || strides.size() <= input)) {
    throw badFile("its mask or its strides are too short for input {}", input);
  }
  std::vector<float> sizes;
  for (size_t box = 0; box < boxes; ++box) {
    const double index = isVersion3 ? mask[input * boxes + box] : static_cast<double>(box);
    const bool exists = index >= 0 && 2 * std::trunc(index) + 1 < static_cast<double>(anchors.size());
    if (!exists) throw badFile("it has no anchor {}", index);
    sizes.insert(sizes.end(), {anchors[2 * static_cast<size_t>(index)], anchors[2 * static_cast<size_t>(index) + 1]});
  }
  const Term grid = planeOf(layer.input(input));
  return pairs(layer, sizes) / (isVersion3 ? (grid * strides[input]).apply<ops::floor>() : grid);
}

template <bool kIsVersion3>
void yoloDetectionOutput(LayerReader& layer) {
  const int64_t classes = layer.count(0, 20);
  std::vector<Term> boxes;
  std::vector<Term> scores;
  std::vector<Term> logits;
  for (size_t i = 0; i < std::max<size_t>(layer.inputs().size(), 1); ++i) {
    const Blob& map = layer.input(i);
    const Term image = map.image();
    const Term fields = image.permute({0, 2, 3, 1}).reshape({image.sizes(2), layer.count(1, 5), 5 + classes});
    const Term centres = (cellsOf(map) + fields.slice(3, 0, 2).apply<ops::sigmoid>()) / planeOf(map);
    boxes.push_back(corners(centres, fields.slice(3, 2, 4).apply<ops::exp>() * anchorsOf(layer, i, kIsVersion3)));
    const Term rows = fields.reshape({-1, 5 + classes});
    const Term objectness = rows.slice(1, 4, 5);
    logits.push_back(rows.slice(1, 5));
    if (kIsVersion3) {
      const Term odds = (0 - logits.back().reduce<ops::reduce_max>({1})).apply<ops::exp>();
      scores.push_back(1 / (1 + (0 - objectness).apply<ops::exp>() * (1 + odds)));
    } else {
      scores.push_back(objectness.apply<ops::sigmoid>() *
                       logits.back().apply<ops::softmax>().reduce<ops::reduce_max>({1}));
    }
  }
  // A score that equals the threshold is kept.
  const ops::DetectionArgs args{
      .overlap = layer.real(3, 0.45F),
      .threshold = std::nextafter(layer.real(2, 0.01F), -std::numeric_limits<float>::infinity())};
  layer.output({joined(boxes).apply<ops::best_detections>({joined(scores), joined(logits)}, args.encode()), 2});
}

constexpr Translator kTranslators[] = {
    {"DetectionOutput", detectionOutput},
    {"PriorBox", priorBox},
    {"YoloDetectionOutput", yoloDetectionOutput<false>},
    {"Yolov3DetectionOutput", yoloDetectionOutput<true>},
};

}  // namespace

std::span<const Translator> detectionTranslators() { return kTranslators; }

}  // namespace sd::formats::ncnn
