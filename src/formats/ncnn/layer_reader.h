#pragma once

#include "array/ndarray_factory.h"
#include "formats/ncnn/blob.h"
#include "formats/ncnn/param.h"
#include "formats/ncnn/weights.h"

namespace sd::formats::ncnn {

/// One layer, as its translator sees it: parameters, input blobs, the next weights, and a place for results.
class LayerReader : public Parameters {
 public:
  LayerReader(const Layer& layer, std::vector<Blob> inputs, Weights& weights, graph::TermSink& sink)
      : Parameters(layer.parameters),
        weights(weights),
        inputs_(std::move(inputs)),
        outputCount_(layer.outputs.size()),
        sink_(sink) {}

  const std::vector<Blob>& inputs() const { return inputs_; }
  const Blob& input(size_t i = 0) const {
    if (i >= inputs_.size()) throw badFile("it needs at least {} inputs, but has {}", i + 1, inputs_.size());
    return inputs_[i];
  }

  size_t outputCount() const { return outputCount_; }
  /// Gives the next output.
  void output(const Blob& blob) { outputs_.push_back(blob); }
  const std::vector<Blob>& outputs() const { return outputs_; }

  Term constant(NDArray value) const { return graph::constant(sink_, std::move(value)); }
  /// Unlike Term::scalar(), it is a constant before any type is known, as the passes need.
  Term number(float value) const { return constant(NDArrayFactory::scalar(value)); }
  /// Widens stored halves, which a model does once, as it loads.
  Term floats(const NDArray& stored) const {
    if (stored.dataType() == DataType::INT8) throw badFile("its weights are int8, but it has no scales");
    return stored.dataType() == DataType::FLOAT32 ? learned(stored) : constant(stored).cast(DataType::FLOAT32);
  }
  /// The next untagged vector of the .bin.
  Term readVector(int64_t length, Spread spread) { return learned(weights.raw({length}, spread)); }
  /// The constants that were read in these two ways, and that training may change.
  const std::vector<graph::ValueId>& variables() const { return variables_; }

  /// Parameter `id` as a position in a list of `choices` alternatives.
  int64_t choice(int id, size_t choices, int64_t fallback = 0) const {
    const int64_t value = integer(id, fallback);
    if (value < 0 || value >= static_cast<int64_t>(choices))
      throw unsupported("parameter {} = {} is unknown", id, value);
    return value;
  }

  Weights& weights;

 private:
  Term learned(const NDArray& stored) const { return {sink_, variables_.emplace_back(sink_.emit(stored))}; }

  mutable std::vector<graph::ValueId> variables_;
  std::vector<Blob> inputs_;
  std::vector<Blob> outputs_;
  size_t outputCount_;
  graph::TermSink& sink_;
};

/// Turns one type of layer into our ops.
struct Translator {
  std::string_view type;
  void (*translate)(LayerReader&);
  /// Each element of its outputs is one of its inputs', or a mean of some.
  bool keepsValues = false;
};

std::span<const Translator> attentionTranslators();
std::span<const Translator> convolutionTranslators();
std::span<const Translator> detectionTranslators();
std::span<const Translator> elementwiseTranslators();
std::span<const Translator> normalizationTranslators();
std::span<const Translator> productTranslators();
std::span<const Translator> quantizationTranslators();
std::span<const Translator> resamplingTranslators();
std::span<const Translator> shapeTranslators();

}  // namespace sd::formats::ncnn
