#include "handles.h"
#include "helpers/vulkan_helper.h"

using namespace sd;
using namespace sd::c;

spindle_status spindle_vulkan_describe(const char** description) {
  return produce(description, [] {
    static const std::string kDescription = vulkan::describe();
    if (!vulkan::isAvailable()) throw unsupported("Vulkan is {}", kDescription);
    return kDescription.c_str();
  });
}

spindle_status spindle_device_array_upload(const spindle_array* array, spindle_device_array** out) {
  return produce(out, [&] { return new spindle_device_array{DeviceArray::upload(required(array, "array").array)}; });
}

spindle_status spindle_device_array_download(const spindle_device_array* array, spindle_array** out) {
  return produceArray(out, [&] { return required(array, "array").download(); });
}

spindle_dtype spindle_device_array_dtype(const spindle_device_array* array) {
  return array != nullptr ? static_cast<spindle_dtype>(array->type().dtype) : SPINDLE_UNKNOWN;
}

int spindle_device_array_rank(const spindle_device_array* array) { return array != nullptr ? array->type().rank() : 0; }

const int64_t* spindle_device_array_shape(const spindle_device_array* array) {
  return array != nullptr ? array->type().shape.data() : nullptr;
}

void spindle_device_array_release(spindle_device_array* array) { delete array; }

spindle_status spindle_pipeline_cache_save(const char* path) {
  return guarded([&] { vulkan::savePipelineCache(requiredText(path, "path")); });
}

spindle_status spindle_pipeline_cache_load(const char* path, bool* accepted) {
  return produce(accepted, [&] { return vulkan::loadPipelineCache(requiredText(path, "path")); });
}

spindle_status spindle_pipeline_cache_export(spindle_array** out) {
  return produceArray(out, [] { return bindings::bytesAsArray(vulkan::exportPipelineCache()); });
}

spindle_status spindle_pipeline_cache_import(const void* bytes, size_t size, bool* accepted) {
  return produce(accepted, [&] {
    return vulkan::importPipelineCache({listOf(static_cast<const char*>(bytes), size, "bytes").data(), size});
  });
}

spindle_status spindle_pipelines_compiled(int64_t* count) {
  return produce(count, [] { return vulkan::pipelineCounts().compiled; });
}
