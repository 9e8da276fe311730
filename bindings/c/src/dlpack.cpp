#include <dlpack/dlpack.h>

#include "handles.h"

using namespace sd;
using namespace sd::c;

namespace {

// Types of less than a byte are left out: DLPack packs them, and Spindle does not.
constexpr std::pair<DataType, DLDataTypeCode> kCodes[] = {
    {DataType::BOOL, kDLBool},
    {DataType::HALF, kDLFloat},
    {DataType::FLOAT32, kDLFloat},
    {DataType::DOUBLE, kDLFloat},
    {DataType::BFLOAT16, kDLBfloat},
    {DataType::INT8, kDLInt},
    {DataType::INT16, kDLInt},
    {DataType::INT32, kDLInt},
    {DataType::INT64, kDLInt},
    {DataType::UINT8, kDLUInt},
    {DataType::UINT16, kDLUInt},
    {DataType::UINT32, kDLUInt},
    {DataType::UINT64, kDLUInt},
    {DataType::FLOAT8_E4M3FN, kDLFloat8_e4m3fn},
    {DataType::FLOAT8_E4M3FNUZ, kDLFloat8_e4m3fnuz},
    {DataType::FLOAT8_E5M2, kDLFloat8_e5m2},
    {DataType::FLOAT8_E5M2FNUZ, kDLFloat8_e5m2fnuz},
    {DataType::FLOAT8_E8M0, kDLFloat8_e8m0fnu},
};

DataType fromDlpack(DLDataType given) {
  for (const auto& [type, code] : kCodes) {
    if (given.code == code && given.bits == 8 * sizeOf(type) && given.lanes == 1) return type;
  }
  throw unsupported("DLPack's type {} of {} bits and {} lanes is not supported", given.code, given.bits, given.lanes);
}

DLDataType toDlpack(DataType given) {
  for (const auto& [type, code] : kCodes) {
    if (given == type) return {static_cast<uint8_t>(code), static_cast<uint8_t>(8 * sizeOf(type)), 1};
  }
  throw unsupported("{} cannot be exchanged through DLPack", given);
}

struct Export {
  NDArray array;
  Shape shape = array.shape();
  Strides strides = array.strides();
  DLManagedTensorVersioned tensor{.dl_tensor = {.device = {kDLCPU, 0}}};
};

void deleteImport(void* context) {
  auto* tensor = static_cast<DLManagedTensorVersioned*>(context);
  if (tensor->deleter != nullptr) tensor->deleter(tensor);
}

}  // namespace

spindle_status spindle_array_from_dlpack(DLManagedTensorVersioned* tensor, spindle_array** out) {
  return produce(out, [&] {
    const uint32_t major = required(tensor, "tensor").version.major;
    if (major != DLPACK_MAJOR_VERSION) throw unsupported("DLPack {} is not supported", major);
    const DLTensor& given = tensor->dl_tensor;
    if (given.device.device_type != kDLCPU) {
      throw unsupported("the tensor is on DLPack's device {}, not the CPU", static_cast<int>(given.device.device_type));
    }
    const TensorDesc desc = describeMemory(given.data, fromDlpack(given.dtype), given.shape, given.strides, given.ndim);
    spindle_array* array = adoptMemory(static_cast<char*>(given.data) + given.byte_offset, desc, deleteImport, tensor);
    array->readOnly = (tensor->flags & DLPACK_FLAG_BITMASK_READ_ONLY) != 0;
    return array;
  });
}

spindle_status spindle_array_to_dlpack(const spindle_array* array, DLManagedTensorVersioned** out) {
  return produce(out, [&] {
    const NDArray& source = required(array, "array").array;
    const DLDataType type = toDlpack(source.dataType());
    auto* exported = new Export{source};
    exported->tensor = {
        .version = {DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION},
        .manager_ctx = exported,
        .deleter = [](DLManagedTensorVersioned* self) { delete static_cast<Export*>(self->manager_ctx); },
        .flags = array->readOnly ? DLPACK_FLAG_BITMASK_READ_ONLY : 0,
        .dl_tensor =
            {source.buffer(), {kDLCPU, 0}, source.rankOf(), type, exported->shape.data(), exported->strides.data(), 0},
    };
    return &exported->tensor;
  });
}
