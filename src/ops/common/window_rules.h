#pragma once

#include "array/function_ref.h"
#include "ops/declarable/window.h"

// What convolutions and pools share. `rank` counts spatial axes, which are a Window's last ones.
namespace sd::ops {

/// Keeps the arithmetic on kernels, strides, dilations and paddings far from overflow.
inline constexpr int64_t kMaxWindowSize = int64_t{1} << 30;

/// Reads the kernel, stride, padding and dilation of each axis from the first 4 * rank integer arguments. The paddings
/// after start at argument `padAfterAt`; where they are left out, they equal those before.
Window readWindow(const OpArgs& args, int rank, size_t padAfterAt);
/// Reads the argument that follows the window.
PaddingMode readPaddingMode(const OpArgs& args, int rank);
/// The first 4 * rank + 1 arguments.
OpArgs encodeWindow(const Window& window, int rank, PaddingMode mode);

/// Checks the axis, and fills in its paddings and lengths.
void resolveAxis(WindowAxis& axis, int64_t input, PaddingMode mode, bool ceilMode = false);
void resolveTransposedAxis(WindowAxis& axis, int64_t input, PaddingMode mode, int64_t outputPadding);

/// Input 0, which must have `rank` spatial axes besides the batch and the channels.
const TensorDesc& imageInput(const OpCall& call, int rank);
Shape outputImageShape(int64_t batch, int64_t channels, const Window& window, int rank, bool channelsLast);
/// A view of an image with its axes as batch, spatial axes, channels.
NDArray channelsLastView(const NDArray& image, bool channelsLast);

/// Calls visit(position, tap, source) for each tap of each window that lies on a cell; all three count in c order over
/// the spatial axes. Positions run over the outputs and sources over the inputs, or the reverse if `transposed`.
void forEachTap(const Window& window, bool transposed, FunctionRef<void(int64_t, int64_t, int64_t)> visit);

}  // namespace sd::ops
