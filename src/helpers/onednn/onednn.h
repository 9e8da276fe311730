#pragma once

#include <map>

#include "helpers/library/library_helper.h"
#include "helpers/onednn/module.h"

namespace sd::onednn {

using library::BindContext;
using library::Binding;
using library::Declined;
using library::Kernel;
using library::RunContext;

/// Strides of axes of length 1 are replaced with those of a dense array in `order`, by which oneDNN knows layouts.
Tensor tensorOf(const Shape& shape, const Strides& strides, const AxisOrder& order);
inline Tensor denseTensor(const Shape& shape, const AxisOrder& order) {
  return tensorOf(shape, denseStrides(shape, order), order);
}

/// The primitives of one kernel, one for each of its tiles. Equal tiles share theirs.
class Primitives {
 public:
  /// Adds the next tile's primitive, loading the library if need be. After a failure, see refusal().
  bool add(const Request& request);
  Declined refusal() const;

  const Primitive& operator[](size_t tile) const { return *byTile_[tile]; }
  /// The most that any tile needs, in whole cache lines.
  int64_t scratchBytes() const { return scratchBytes_; }

  void pack(size_t tile, const std::byte* weights, std::byte* packed) const;
  void run(size_t tile, const Arrays& arrays) const;

 private:
  const Module* module_ = nullptr;
  std::map<Request, std::shared_ptr<const Primitive>> distinct_;
  std::vector<const Primitive*> byTile_;
  int64_t scratchBytes_ = 0;
};

Binding bindMatmul(BindContext& context);
Binding bindConvolution(BindContext& context);
Binding bindAveragePooling(BindContext& context);
Binding bindSoftmax(BindContext& context);
Binding bindLayerNorm(BindContext& context);
Binding bindBatchNorm(BindContext& context);

}  // namespace sd::onednn
