#include "ops/common/rules.h"
#include "ops/common/values.h"
#include "ops/common/window_rules.h"
#include "ops/declarable/pooling.h"

namespace sd::ops {
namespace {

Window im2colWindow(const OpCall& call) {
  const TensorDesc& x = imageInput(call, 2);
  Window window = readWindow(call.args, 2, call.args.iArgs.size());
  const PaddingMode mode = readPaddingMode(call.args, 2);
  for (const int i : {1, 2}) {
    const int64_t padding = inRange(window[i].padBefore, 0, kMaxWindowSize, "the padding");
    resolveAxis(window[i], x.shape[i + 1], mode);
    if (mode == PaddingMode::Same) window[i].padBefore = padding;
  }
  return window;
}

Window col2imWindow(const OpCall& call) {
  const TensorDesc& columns = call.input(0);
  if (columns.rank() != 6) throw badShape("the input must be [b,C,kH,kW,oH,oW], but is {}", columns);
  Window window;
  for (const int i : {0, 1}) {
    window[i + 1] = {.kernel = inRange(columns.shape[2 + i], 0, kMaxWindowSize, "the kernel size"),
                     .stride = inRange(call.args.i(i), 1, kMaxWindowSize, "the stride"),
                     .dilation = inRange(call.args.i(6 + i), 1, kMaxWindowSize, "the dilation"),
                     .padBefore = inRange(call.args.i(2 + i), 0, kMaxWindowSize, "the padding"),
                     .input = inRange(call.args.i(4 + i), 0, kMaxWindowSize, "the image's size"),
                     .output = inRange(columns.shape[4 + i], 0, kMaxWindowSize, "the number of windows")};
  }
  return window;
}

// Calls visit(column, pixel) with the c-order indices of each pair of cells that belong together.
void forEachPair(const OpCall& call, FunctionRef<void(int64_t, int64_t)> visit) {
  const Window window = columnWindow(call);
  const auto& [depth, height, width] = window;
  for (int64_t plane = 0; plane < call.input(0).shape[0] * call.input(0).shape[1]; ++plane) {
    forEachTap(window, false, [&](int64_t position, int64_t tap, int64_t source) {
      visit((plane * height.kernel * width.kernel + tap) * height.output * width.output + position,
            plane * height.input * width.input + source);
    });
  }
}

}  // namespace

Window columnWindow(const OpCall& call) { return &call.def == &im2col::kDef ? im2colWindow(call) : col2imWindow(call); }

const OpDef im2col::kDef{
    .name = "im2col",
    .summary = "x [b,C,H,W]: each window's cells, as [b,C,kH,kW,oH,oW]. I: kH, kW, sH, sW, pH, pW, dH, dW, mode",
    .infer =
        [](const OpCall& call) {
          const auto [depth, height, width] = columnWindow(call);
          const TensorDesc& x = call.input(0);
          const Shape shape{x.shape[0], x.shape[1], height.kernel, width.kernel, height.output, width.output};
          return TensorTypes{{x.dtype, shape}};
        },
    .reference =
        [](const OpCall& call, const ReferenceArrays& arrays) {
          const int64_t bytes = sizeOf(call.input(0).dtype);
          std::byte* columns = arrays.outputs[0].assign(call.args.t(0, 0)).buffer();
          forEachPair(call, [&](int64_t column, int64_t pixel) {
            std::copy_n(arrays.inputs[0].buffer() + pixel * bytes, bytes, columns + column * bytes);
          });
        },
};

const OpDef col2im::kDef{
    .name = "col2im",
    .summary = "x [b,C,kH,kW,oH,oW]: windows summed into [b,C,H,W]. I: sH, sW, pH, pW, H, W, dH, dW",
    .infer =
        [](const OpCall& call) {
          const Window window = columnWindow(call);
          const TensorDesc& x = floatInput(call, 0);
          return TensorTypes{{x.dtype, {x.shape[0], x.shape[1], window[1].input, window[2].input}}};
        },
    .reference =
        [](const OpCall& call, const ReferenceArrays& arrays) {
          const std::vector<double> columns = valuesOf<double>(arrays.inputs[0]);
          std::vector<double> image(arrays.outputs[0].lengthOf());
          forEachPair(call, [&](int64_t column, int64_t pixel) { image[pixel] += columns[column]; });
          storeValues(image, arrays.outputs[0]);
        },
};

}  // namespace sd::ops
