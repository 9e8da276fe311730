#include "ops/declarable/sampling.h"
#include "array/ndarray_factory.h"
#include "formats/onnx/term.h"

namespace sd::formats::onnx {
namespace {

using ops::Interpolation;
using ops::ResizeArgs;

Interpolation interpolation(NodeReader& node, Interpolation fallback) {
  using enum Interpolation;
  return node.choice<Interpolation>("mode", {{"", fallback},
                                             {"nearest", Nearest},
                                             {"linear", Linear},
                                             {"bilinear", Linear},
                                             {"cubic", Cubic},
                                             {"bicubic", Cubic}});
}

// Also Resize before opset 11.
void upsample(NodeReader& node) {
  const auto scales = [&] {
    if (node.opset() >= 9) return input(node, 1);
    if (node.opset() >= 7) return realsAttribute(node, "scales");
    return constant(node,
                    NDArrayFactory::vector({1.0F, 1.0F, node.real("height_scale", 1), node.real("width_scale", 1)}));
  };
  const ResizeArgs args{interpolation(node, Interpolation::Nearest), ResizeArgs::Coordinates::Asymmetric,
                        ResizeArgs::Rounding::Outward};
  node.finish(ops::resize::kDef, {node.input(0), kNoValue, scales().id()}, args.encode());
}

void resize(NodeReader& node) {
  if (node.opset() < 11) return upsample(node);
  using enum ResizeArgs::Coordinates;
  using enum ResizeArgs::Rounding;
  using enum ResizeArgs::Aspect;
  const ResizeArgs args{
      interpolation(node, Interpolation::Nearest),
      node.choice<ResizeArgs::Coordinates>("coordinate_transformation_mode", {{"half_pixel", HalfPixel},
                                                                              {"half_pixel_symmetric", Symmetric},
                                                                              {"pytorch_half_pixel", Pytorch},
                                                                              {"align_corners", AlignCorners},
                                                                              {"asymmetric", Asymmetric},
                                                                              {"tf_half_pixel_for_nn", TfNearest},
                                                                              {"tf_crop_and_resize", CropAndResize}}),
      node.choice<ResizeArgs::Rounding>(
          "nearest_mode",
          {{"round_prefer_floor", HalfDown}, {"round_prefer_ceil", HalfUp}, {"floor", Down}, {"ceil", Up}}),
      node.choice<ResizeArgs::Aspect>("keep_aspect_ratio_policy",
                                      {{"stretch", Stretch}, {"not_larger", NotLarger}, {"not_smaller", NotSmaller}}),
      node.integers("axes"),
      node.real("cubic_coeff_a", -0.75F),
      node.real("extrapolation_value", 0),
      node.flag("antialias"),
      node.flag("exclude_outside")};
  std::vector<ValueId> inputs = node.inputs();
  if (args.coordinates != CropAndResize && inputs.size() > ResizeArgs::kRoi) inputs[ResizeArgs::kRoi] = kNoValue;
  node.finish(ops::resize::kDef, std::move(inputs), args.encode());
}

void gridSample(NodeReader& node) {
  using enum ops::GridSampleArgs::Outside;
  const ops::GridSampleArgs args{
      interpolation(node, Interpolation::Linear),
      node.choice<ops::GridSampleArgs::Outside>("padding_mode",
                                                {{"zeros", Zeros}, {"border", Border}, {"reflection", Reflection}}),
      node.flag("align_corners")};
  node.finish(ops::grid_sample::kDef, node.inputs(), args.encode());
}

void affineGrid(NodeReader& node) {
  node.finish(ops::affine_grid::kDef, node.inputs(), {.bArgs = {node.flag("align_corners")}});
}

void roiAlign(NodeReader& node) {
  const ops::RoiAlignArgs args{
      node.integer("output_height", 1),
      node.integer("output_width", 1),
      std::max<int64_t>(node.integer("sampling_ratio", 0), 0),
      node.real("spatial_scale", 1),
      node.choice<bool>("coordinate_transformation_mode",
                        {{"", node.opset() >= 16}, {"half_pixel", true}, {"output_half_pixel", false}}),
      node.choice<bool>("mode", {{"avg", false}, {"max", true}})};
  node.finish(ops::roi_align::kDef, node.inputs(), args.encode());
}

void maxRoiPool(NodeReader& node) {
  const Shape shape = node.integers("pooled_shape");
  if (shape.size() != 2) throw badFile("pooled_shape = {} is not a height and a width", shape);
  node.finish(ops::roi_maxpool::kDef, node.inputs(), {.iArgs = shape, .tArgs = {node.real("spatial_scale", 1)}});
}

constexpr Translator kTranslators[] = {
    {"AffineGrid", affineGrid}, {"GridSample", gridSample}, {"MaxRoiPool", maxRoiPool},
    {"Resize", resize},         {"RoiAlign", roiAlign},     {"Upsample", upsample},
};

}  // namespace

std::span<const Translator> samplingTranslators() { return kTranslators; }

}  // namespace sd::formats::onnx
