#include "array/ndarray_factory.h"
#include "formats/array_files.h"
#include "handles.h"

namespace sd::c {

Shape perAxis(const int64_t* values, int rank, const char* name) {
  if (rank < 0 || rank > kMaxRank) throw badShape("the rank is {}; it must be 0 to {}", rank, kMaxRank);
  const std::span<const int64_t> list = listOf(values, rank, name);
  return {list.begin(), list.end()};
}

TensorDesc describeMemory(const void* data, DataType type, const int64_t* shape, const int64_t* strides, int rank) {
  if (isObject(type)) throw badType("elements of type {} cannot lie in the caller's memory", type);
  const Shape sizes = perAxis(shape, rank, "shape");
  checkShape(sizes);
  TensorDesc desc = TensorDesc::dense({type, sizes});
  if (desc.length() == 0) return desc;
  if (data == nullptr) throw badArgument("data is NULL");
  for (int axis = 0; strides != nullptr && axis < rank; ++axis) {
    if (sizes[axis] == 1) continue;
    const int64_t longest = kMaxElements / sizes[axis];
    if (strides[axis] < -longest || strides[axis] > longest) throw badShape("stride {} is too long", strides[axis]);
    desc.strides[axis] = strides[axis];
  }
  return desc;
}

spindle_array* adoptMemory(const void* data, const TensorDesc& desc, void (*release)(void*), void* context) {
  struct Owner {
    void (*release)(void*) = nullptr;
    void* context = nullptr;
    ~Owner() {
      if (release != nullptr) release(context);
    }
  };
  const auto owner = std::make_shared<Owner>();
  auto* array = new spindle_array{NDArray::borrow(data, desc, owner)};
  owner->release = release;
  owner->context = context;
  return array;
}

static NDArray& writable(spindle_array& array) {
  if (array.readOnly) throw badArgument("the array is read-only");
  return array.array;
}

SmallVector<const NDArray*> inputArrays(const spindle_array* const* inputs, size_t count) {
  SmallVector<const NDArray*> arrays;
  for (const spindle_array* input : listOf(inputs, count, "inputs")) {
    arrays.push_back(input != nullptr ? &input->array : nullptr);
  }
  return arrays;
}

SmallVector<NDArray*> outputArrays(std::span<spindle_array*> outputs) {
  SmallVector<NDArray*> arrays;
  for (spindle_array* output : outputs) arrays.push_back(output != nullptr ? &writable(*output) : nullptr);
  return arrays;
}

void handOver(std::vector<NDArray> results, std::span<spindle_array*> outputs) {
  if (outputs.size() > results.size())
    throw badArgument("there are {} results, not {}", results.size(), outputs.size());
  std::vector<std::unique_ptr<spindle_array>> handles(outputs.size());
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (outputs[i] == nullptr) handles[i] = std::make_unique<spindle_array>(spindle_array{std::move(results[i])});
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (handles[i]) outputs[i] = handles[i].release();
  }
}

template <typename Make>
static spindle_status produceView(const spindle_array* array, spindle_array** out, const Make& make) {
  return produce(out, [&] { return new spindle_array{make(required(array, "array").array), array->readOnly}; });
}

}  // namespace sd::c

using namespace sd;
using namespace sd::c;

spindle_status spindle_array_create(spindle_dtype dtype, const int64_t* shape, int rank, char order,
                                    spindle_array** out) {
  return produceArray(
      out, [&] { return NDArrayFactory::create(order, perAxis(shape, rank, "shape"), dataTypeFromNumber(dtype)); });
}

spindle_status spindle_array_wrap(void* data, spindle_dtype dtype, const int64_t* shape, const int64_t* strides,
                                  int rank, void (*release)(void*), void* context, spindle_array** out) {
  return produce(out, [&] {
    return adoptMemory(data, describeMemory(data, dataTypeFromNumber(dtype), shape, strides, rank), release, context);
  });
}

spindle_status spindle_array_create_strings(const char* const* strings, const size_t* lengths, const int64_t* shape,
                                            int rank, spindle_array** out) {
  return produceArray(out, [&] {
    const Shape sizes = perAxis(shape, rank, "shape");
    checkShape(sizes);
    std::vector<std::string> values;
    for (const char* text : listOf(strings, elementCount(sizes), "strings")) {
      requiredText(text, "a string");
      values.push_back(lengths != nullptr ? std::string(text, lengths[values.size()]) : std::string(text));
    }
    return NDArrayFactory::strings(sizes, std::move(values));
  });
}

spindle_status spindle_array_create_sequence(spindle_dtype item_dtype, const spindle_array* const* items, size_t count,
                                             spindle_array** out) {
  return produceArray(out, [&] {
    std::vector<NDArray> arrays;
    for (const spindle_array* item : listOf(items, count, "items")) arrays.push_back(required(item, "an item").array);
    return NDArrayFactory::sequence(dataTypeFromNumber(item_dtype), std::move(arrays));
  });
}

spindle_status spindle_array_create_none(spindle_array** out) { return produceArray(out, NDArrayFactory::none); }

spindle_status spindle_array_load(const char* path, spindle_array** out) {
  return produceArray(out, [&] { return formats::loadArray(requiredText(path, "path")); });
}

spindle_status spindle_array_save(const spindle_array* array, const char* path) {
  return guarded([&] { formats::saveArray(required(array, "array").array, requiredText(path, "path")); });
}

void spindle_array_release(spindle_array* array) { delete array; }

spindle_dtype spindle_array_dtype(const spindle_array* array) {
  return array != nullptr ? static_cast<spindle_dtype>(array->array.dataType()) : 0;
}
int spindle_array_rank(const spindle_array* array) { return array != nullptr ? array->array.rankOf() : 0; }
const int64_t* spindle_array_shape(const spindle_array* array) {
  return array != nullptr ? array->array.shape().data() : nullptr;
}
const int64_t* spindle_array_strides(const spindle_array* array) {
  return array != nullptr ? array->array.strides().data() : nullptr;
}
int64_t spindle_array_length(const spindle_array* array) { return array != nullptr ? array->array.lengthOf() : 0; }
void* spindle_array_data(const spindle_array* array) {
  return array != nullptr && !isObject(array->array.dataType()) ? array->array.buffer() : nullptr;
}

spindle_status spindle_array_string_at(const spindle_array* array, int64_t index, const char** text, size_t* length) {
  return produce(text, [&] {
    const std::string& element = required(array, "array").array.stringAt(index);
    if (length != nullptr) *length = element.size();
    return element.c_str();
  });
}

spindle_status spindle_array_item_count(const spindle_array* sequence, size_t* count) {
  return produce(count, [&] { return required(sequence, "sequence").array.items().size(); });
}

spindle_status spindle_array_item_at(const spindle_array* sequence, size_t index, spindle_array** out) {
  return produce(out, [&] {
    return new spindle_array{entryAt<NDArray>(required(sequence, "sequence").array.items(), index), /*readOnly=*/true};
  });
}

spindle_status spindle_array_permute(const spindle_array* array, const int64_t* axes, int count, spindle_array** out) {
  return produceView(array, out, [&](const NDArray& x) { return x.permute(perAxis(axes, count, "axes")); });
}

spindle_status spindle_array_slice(const spindle_array* array, int64_t axis, int64_t begin, int64_t end, int64_t step,
                                   spindle_array** out) {
  return produceView(array, out, [&](const NDArray& x) { return x.slice(axis, begin, end, step); });
}

spindle_status spindle_array_reshape(const spindle_array* array, const int64_t* shape, int rank, spindle_array** out) {
  return produceView(array, out, [&](const NDArray& x) { return x.reshape(perAxis(shape, rank, "shape")); });
}

spindle_status spindle_array_dup(const spindle_array* array, char order, spindle_array** out) {
  return produceArray(out, [&] { return required(array, "array").array.dup(order); });
}

spindle_status spindle_array_assign(spindle_array* target, const spindle_array* source) {
  return guarded([&] { writable(required(target, "target")).assign(required(source, "source").array); });
}
