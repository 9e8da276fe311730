#pragma once

#include "formats/ncnn/layer_reader.h"

// ncnn's int8 layers become float layers between quantize_linear and dequantize_linear, as in ONNX's QDQ form.
// ncnn's scales multiply: q = round(x scale), with ties away from zero, within [-127, 127].
namespace sd::formats::ncnn {

/// Whether a Gemm or an attention layer has int8 weights. Throws if they are quantised in blocks.
bool usesInt8(const LayerReader& layer);

/// The next `count` scales of the .bin, for values up to about `bound`.
NDArray readScales(LayerReader& layer, int64_t count, float bound);

/// The floats that int8 weights stand for; float weights are quantised first. The scales share out `axis` evenly.
Term dequantizedWeights(const LayerReader& layer, const NDArray& stored, const NDArray& scales, int64_t axis = 0);

/// Rounds to int8 and back, at scales that make full use of the range: of each slice along `axis`, or of all.
Term roundedInOwnRange(Term matrix, std::optional<int64_t> axis);

/// The weights of a convolution or an InnerProduct, with the bias and the scales that follow them in the .bin.
class Filter {
 public:
  /// If parameter 8 asks for int8, `weightScales` scales share out axis 0; 0 is for layers with no int8 form.
  Filter(LayerReader& layer, const Shape& shape, bool hasBias, int64_t weightScales, bool mayQuantizeOutput);

  /// The input and the result as the layer's scales leave them.
  Blob enter(const Blob& input) const;
  Blob leave(const Blob& result) const;

  Term weights;
  Term bias;

 private:
  const LayerReader& layer_;
  std::optional<NDArray> inputScale_;
  std::optional<NDArray> outputScale_;
};

}  // namespace sd::formats::ncnn
