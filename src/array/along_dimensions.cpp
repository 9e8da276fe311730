#include "array/along_dimensions.h"

namespace sd {
namespace {

struct Parts {
  TensorDesc spanned;
  TensorDesc others;

  Parts(const NDArray& array, const AxisOrder& axes) : spanned{{array.dataType()}} {
    SmallVector<bool> isListed(array.rankOf());
    for (const int64_t axis : axes) {
      bool& listed = isListed[normalizeAxis(axis, array.rankOf())];
      if (listed) throw badArgument("the axes {} name one axis twice", axes);
      listed = true;
    }
    for (int axis = 0; axis < array.rankOf(); ++axis) {
      TensorDesc& part = isListed[axis] ? spanned : others;
      part.shape.push_back(array.shape()[axis]);
      part.strides.push_back(array.strides()[axis]);
    }
  }

  int64_t offsetOf(int64_t index) const {
    int64_t offset = 0;
    for (int axis = others.rank(); axis-- > 0; index /= others.shape[axis]) {
      offset += index % others.shape[axis] * others.strides[axis];
    }
    return spanned.length() == 0 ? 0 : offset;
  }
};

}  // namespace

int64_t tensorsAlongDimension(const NDArray& array, const AxisOrder& axes) {
  return Parts(array, axes).others.length();
}

NDArray tensorAlongDimension(const NDArray& array, int64_t index, const AxisOrder& axes) {
  const Parts parts(array, axes);
  if (index < 0 || index >= parts.others.length()) {
    throw badArgument("{} has {} tensors along {}, so no number {}", array.desc(), parts.others.length(), axes, index);
  }
  return array.view(parts.spanned, parts.offsetOf(index));
}

std::vector<NDArray> allTensorsAlongDimension(const NDArray& array, const AxisOrder& axes) {
  const Parts parts(array, axes);
  std::vector<NDArray> views(parts.others.length());
  for (int64_t i = 0; i < std::ssize(views); ++i) views[i] = array.view(parts.spanned, parts.offsetOf(i));
  return views;
}

}  // namespace sd
