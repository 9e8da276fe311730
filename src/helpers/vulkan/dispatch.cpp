// The other side of shaders/operands.glsl.
#include "helpers/vulkan/builder.h"

namespace sd::vulkan {
namespace {

constexpr int kAxes = 8;
// Shaders count in 32 bits, and need room to step past the end.
constexpr int64_t kLargestCount = int64_t{1} << 30;

enum class ShaderType { Absent, F32, F16, Demoted, U8, I8, I32, I64 };

// Other types than floats are told apart by their size, and bytes by their sign too.
ShaderType typeOf(const Array& array) {
  if (!array) return ShaderType::Absent;
  if (array.dtype == DataType::FLOAT32) return ShaderType::F32;
  if (array.dtype == DataType::HALF) {
    if (!properties().storesHalves) decline("the device cannot store f16");
    return array.isDemoted ? ShaderType::Demoted : ShaderType::F16;
  }
  switch (sizeOf(array.dtype)) {
    case 1: return array.dtype == DataType::INT8 ? ShaderType::I8 : ShaderType::U8;
    case 4: return ShaderType::I32;
    case 8: return ShaderType::I64;
    default: decline("no shader takes this type");
  }
}

bool hasWholeQuads(const Array& array) {
  if (!array || array.rank() == 0 || array.strides.back() != 1 || array.shape.back() % 4 != 0) return false;
  for (int axis = 0; axis + 1 < array.rank(); ++axis) {
    if (array.shape[axis] > 1 && array.strides[axis] % 4 != 0) return false;
  }
  return array.offset % 4 == 0;
}

void checkLimits(const Array& array) {
  if (array.rank() > kAxes) decline("there are too many axes");
  const auto [begin, end] = array.byteRange();
  if (end - begin + 2 * driver::kAlignment > properties().maxBindingBytes ||
      (end - begin) / sizeOf(array.dtype) > kLargestCount) {
    decline("an array is larger than a shader can address");
  }
}

}  // namespace

uint32_t Parameters::narrowed(int64_t value) {
  if (std::abs(value) > kLargestCount) decline("a size is larger than a shader can count");
  return static_cast<uint32_t>(value);
}

Grid Grid::ofThreads(int64_t count) {
  const int64_t threads = count < 4 * kUsualThreads * properties().computeUnits ? kUsualThreads / 2 : kUsualThreads;
  return {ceilDiv(count, threads), threads};
}

Grid Grid::ofQuads(const Array& result) {
  const int64_t columns = result.rank() > 0 ? result.shape.back() : 1;
  return ofThreads(result.length() / columns * ceilDiv(columns, 4));
}

void Builder::dispatch(std::string_view shader, const Operands& operands, Grid grid, const Parameters& parameters) {
  if (grid.workgroups * grid.threads > kLargestCount) decline("there are more threads than a shader can count");
  Parameters common;
  bool hasHalves = false;
  for (const Array& array : operands) {
    checkLimits(array);
    hasHalves = hasHalves || (array && array.dtype == DataType::HALF);
    common.add(typeOf(array), hasWholeQuads(array));
    for (int axis = array.rank() - kAxes; axis < array.rank(); ++axis) {
      common.add(axis >= 0 && array.shape[axis] > 1 ? array.strides[axis] : 0);
    }
  }
  const Array& result = operands[0];
  for (int axis = result.rank() - kAxes; axis < result.rank(); ++axis) common.add(axis >= 0 ? result.shape[axis] : 1);
  common.add(grid.workgroups, grid.threads);

  PipelineKey key{std::string(shader) + (hasHalves ? "_1" : "_0"), common.words()};
  key.constants.insert(key.constants.end(), parameters.words().begin(), parameters.words().end());
  kernel_.dispatches.push_back({std::move(key), static_cast<uint32_t>(grid.workgroups), operands});
}

}  // namespace sd::vulkan
