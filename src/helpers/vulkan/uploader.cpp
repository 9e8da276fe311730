#include "helpers/vulkan/uploader.h"

#include <cstring>

#include "ops/declarable/matmul.h"
#include "ops/declarable/unary.h"

namespace sd::vulkan {
namespace {

constexpr int64_t kStagingBytes = int64_t{8} << 20;

NDArray mixed(const NDArray& matrix, const NDArray& array) {
  NDArray dense = NDArray::allocate({DataType::FLOAT32, array.shape()});
  convertInto(array, dense);
  dense = dense.reshape({matrix.sizeAt(1), array.lengthOf() / matrix.sizeAt(1)});
  return ops::matmul().evaluate({&matrix, &dense})[0];
}

}  // namespace

void convertInto(const NDArray& from, NDArray to) {
  graph::Context context;
  context.setInputArray(0, &from);
  context.setOutputArray(0, &to);
  if (from.dataType() == to.dataType()) {
    ops::copy().execute(&context);
    return;
  }
  context.setIArguments({static_cast<int64_t>(to.dataType())});
  ops::cast().execute(&context);
}

std::shared_ptr<const Buffer> Uploader::add(const Constant& constant, const NDArray& source) {
  auto buffer = std::make_shared<const Buffer>(constant.bytes, Buffer::Side::Device);
  if (!staging_ || used_ + buffer->bytes() > staging_->bytes()) flush();
  if (!staging_ || buffer->bytes() > staging_->bytes()) {
    staging_.reset();
    staging_ = std::make_unique<Buffer>(std::max(buffer->bytes(), kStagingBytes), Buffer::Side::Host);
  }
  std::byte* packed = staging_->data() + used_;
  if (constant.bytes != constant.to.bytes()) std::memset(packed, 0, constant.bytes);
  NDArray elements = source.view(constant.from, constant.offset);
  if (constant.mixing) elements = mixed(*constant.mixing, elements).reshape(constant.to.shape);
  convertInto(elements, NDArray::borrow(packed, constant.to));
  pending_.push_back({staging_->range(used_, constant.bytes), buffer->range(0, constant.bytes)});
  used_ += buffer->bytes();
  return buffer;
}

void Uploader::flush() {
  if (!pending_.empty()) Recording().run(pending_, {}, *staging_);
  pending_.clear();
  used_ = 0;
}

}  // namespace sd::vulkan
