#pragma once

#include "support/kernels.h"

// What expectKernelsMatchReference() needs on any device.
namespace sd::test {

using Arrays = std::vector<NDArray>;

bool isAbsent(const NDArray& array);
Arrays evaluateAll(const ops::OpDef& op, const Arrays& inputs, const ops::OpArgs& args,
                   const ops::KernelOptions& options);

enum class Layout { AsGiven, ChannelsLast, Scattered };
/// The same values in that layout, ending at a guard page.
NDArray arranged(const NDArray& array, Layout layout);

}  // namespace sd::test
