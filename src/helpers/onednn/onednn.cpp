#include "helpers/onednn/onednn.h"

#if defined(__x86_64__)
#include <cpuid.h>
#endif

#include "helpers/library_helpers.h"
#include "ops/declarable/convolution.h"
#include "ops/declarable/matmul.h"
#include "ops/declarable/normalization.h"
#include "ops/declarable/pooling.h"

namespace sd::onednn {
namespace {

library::KernelTable kernelTable() {
  library::KernelTable table{{&ops::matmul::kDef, bindMatmul},
                             {&ops::softmax::kDef, bindSoftmax},
                             {&ops::log_softmax::kDef, bindSoftmax},
                             {&ops::layer_norm::kDef, bindLayerNorm},
                             {&ops::batchnorm::kDef, bindBatchNorm}};
  for (const ops::OpDef* op :
       {&ops::conv1d::kDef, &ops::conv2d::kDef, &ops::conv3dnew::kDef, &ops::depthwise_conv2d::kDef}) {
    table[op] = bindConvolution;
  }
  for (const ops::OpDef* op : {&ops::avgpool1d::kDef, &ops::avgpool2d::kDef, &ops::avgpool3dnew::kDef}) {
    table[op] = bindAveragePooling;
  }
  for (const ops::OpDef* op : {&ops::maxpool1d::kDef, &ops::maxpool2d::kDef, &ops::maxpool3dnew::kDef}) {
    table[op] = [](BindContext&) -> Binding { return Declined{"its maximum loses NaN"}; };
  }
  return table;
}

const library::LibraryHelper& instance() {
  static const library::LibraryHelper helper("onednn", kernelTable());
  return helper;
}

void check(int status) {
  constexpr int kOutOfMemory = 1;
  if (status == 0) return;
  throw Error(status == kOutOfMemory ? ErrorKind::OutOfMemory : ErrorKind::Unsupported,
              formatText("oneDNN failed with status {}", status));
}

}  // namespace

Tensor tensorOf(const Shape& shape, const Strides& strides, const AxisOrder& order) {
  Tensor tensor{static_cast<int>(shape.size())};
  int64_t span = 1;
  for (size_t i = order.size(); i-- > 0;) {
    const int64_t axis = order[i];
    tensor.shape[axis] = shape[axis];
    tensor.strides[axis] = shape[axis] == 1 ? span : strides[axis];
    span = std::max(span, shape[axis] * tensor.strides[axis]);
  }
  return tensor;
}

bool Primitives::add(const Request& request) {
  module_ = static_cast<const Module*>(instance().table());
  if (module_ == nullptr) return false;
  std::shared_ptr<const Primitive>& primitive = distinct_[request];
  if (!primitive) primitive.reset(module_->create(request), module_->destroy);
  if (!primitive) return false;
  byTile_.push_back(primitive.get());
  scratchBytes_ = std::max(scratchBytes_, roundUp(primitive->scratchBytes, kCacheLineBytes));
  return true;
}

Declined Primitives::refusal() const {
  return module_ == nullptr ? instance().missing() : Declined{"no primitive for these shapes and types"};
}

void Primitives::pack(size_t tile, const std::byte* weights, std::byte* packed) const {
  check(module_->pack(byTile_[tile], weights, packed));
}

void Primitives::run(size_t tile, const Arrays& arrays) const { check(module_->run(byTile_[tile], arrays)); }

const ops::Helper& helper() { return instance(); }

bool leads(const ops::OpDef& op, DataType type, bool hasBf16Units) {
  return hasBf16Units && type == DataType::BFLOAT16 && (&op == &ops::matmul::kDef || ops::isConvolution(op));
}

bool cpuMultipliesBf16() {
#if defined(__x86_64__)
  static const bool found = [] {
    constexpr unsigned kAmxBf16 = 1U << 22;
    constexpr unsigned kAvx512Bf16 = 1U << 5;
    unsigned a = 0, b = 0, c = 0, d = 0;
    return (__get_cpuid_count(7, 0, &a, &b, &c, &d) != 0 && (d & kAmxBf16) != 0) ||
           (__get_cpuid_count(7, 1, &a, &b, &c, &d) != 0 && (a & kAvx512Bf16) != 0);
  }();
  return found;
#else
  return false;
#endif
}

}  // namespace sd::onednn
