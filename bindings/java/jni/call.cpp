#include "call.h"

#include <cstring>
#include <utility>

#include "array/memory.h"
#include "array/ndarray_factory.h"
#include "common/calls.h"
#include "staging.h"

namespace sd::jni {
namespace {

enum Placement { kInPayload, kOnHeap, kDirect };
/// Message.java's array of words is never shorter.
constexpr size_t kFewestWords = 256;
constexpr int64_t kLongestJavaArray = INT32_MAX - 8;

void check(JNIEnv* env) {
  if (env->ExceptionCheck() != 0) throw PendingException{};
}

template <typename Array, typename Element>
struct ArrayFunctions {
  Array (JNIEnv::*create)(jsize);
  void (JNIEnv::*get)(Array, jsize, jsize, Element*);
  void (JNIEnv::*set)(Array, jsize, jsize, const Element*);
};

/// Calls `visitor` with the JNI functions for the Java array that holds this type.
template <typename Visitor>
void visitJavaArray(DataType type, const Visitor& visitor) {
#define SD_VISIT(NAME) \
  visitor(ArrayFunctions{&JNIEnv::New##NAME##Array, &JNIEnv::Get##NAME##ArrayRegion, &JNIEnv::Set##NAME##ArrayRegion})
  if (type == DataType::FLOAT32) return SD_VISIT(Float);
  if (type == DataType::DOUBLE) return SD_VISIT(Double);
  switch (sizeOf(type)) {
    case 8: return SD_VISIT(Long);
    case 4: return SD_VISIT(Int);
    case 2: return SD_VISIT(Short);
    default: return SD_VISIT(Byte);
  }
#undef SD_VISIT
}

void copyElements(JNIEnv* env, jobject array, jsize first, const NDArray& elements, bool toJava) {
  visitJavaArray(elements.dataType(), [&]<typename Array, typename Element>(ArrayFunctions<Array, Element> functions) {
    const auto count = static_cast<jsize>(elements.lengthOf());
    auto* native = reinterpret_cast<Element*>(elements.buffer());
    toJava ? (env->*functions.set)(static_cast<Array>(array), first, count, native)
           : (env->*functions.get)(static_cast<Array>(array), first, count, native);
  });
  check(env);
}

// Integers and small arrays can decide addresses and shapes, so another thread must not change them between a check and
// their use.
bool needsPrivateCopy(DataType type, int64_t bytes) {
  constexpr int64_t kSmallBytes = 4096;
  return bytes <= kSmallBytes || type == DataType::BOOL || (isInteger(type) && sizeOf(type) > 1);
}

}  // namespace

Call::Call(JNIEnv* env, jlongArray words, int count, jobjectArray references, Payload payload)
    : env_(env), words_(words), references_(references), payload_(payload), request_(count) {
  env->GetLongArrayRegion(words, 0, count, request_.data());
  check(env);
}

std::string Call::text() {
  const int64_t bytes = integer();
  const auto* first = reinterpret_cast<const char*>(request_.data() + next_);
  next_ += ceilDiv(bytes, sizeof(int64_t));
  return {first, static_cast<size_t>(bytes)};
}

SmallVector<int64_t> Call::integers() {
  const int64_t count = integer();
  next_ += count;
  return {request_.data() + next_ - count, request_.data() + next_};
}

ops::OpArgs Call::args() {
  ops::OpArgs args{.iArgs = integers()};
  for (int64_t left = integer(); left > 0; --left) args.tArgs.push_back(real());
  for (int64_t left = integer(); left > 0; --left) args.bArgs.push_back(flag());
  for (int64_t left = integer(); left > 0; --left) args.dArgs.push_back(type());
  for (int64_t left = integer(); left > 0; --left) args.sArgs.push_back(text());
  return args;
}

NDArray Call::readArray(DataType dtype, Use use) {
  if (dtype == DataType::NONE) return NDArrayFactory::none();
  if (dtype == DataType::SEQUENCE) {
    const DataType itemType = type();
    return NDArrayFactory::sequence(itemType, inputs().arrays);
  }
  if (dtype == DataType::UTF8) {
    const Shape shape = integers();
    std::vector<std::string> strings(elementCount(shape));
    for (std::string& string : strings) string = text();
    return NDArrayFactory::strings(shape, std::move(strings));
  }
  const TensorDesc desc{{dtype, integers()}, integers()};
  switch (integer()) {
    case kInPayload: return NDArray::borrow(payload_.memory + integer(), desc);
    case kOnHeap: return readHeapArray(desc, use);
    default: return readDirectArray(desc, use);
  }
}

NDArray Call::readHeapArray(const TensorDesc& desc, Use use) {
  const ByteRange range = desc.byteRange();
  const int64_t size = sizeOf(desc.dtype);
  const std::shared_ptr<std::byte> copy = borrowStaging(range.end - range.begin);
  const TensorDesc flat = TensorDesc::dense({desc.dtype, {(range.end - range.begin) / size}});
  const Stretch stretch{static_cast<jsize>(integer()), static_cast<jsize>(integer()),
                        NDArray::borrow(copy.get(), flat, copy)};
  if (use != Use::Write) transfer(stretch, /*toJava=*/false);
  if (use != Use::Read) written_.push_back(stretch);
  return stretch.elements.view(desc, -range.begin / size);
}

NDArray Call::readDirectArray(const TensorDesc& desc, Use use) {
  const std::byte* first = pointer<std::byte>();
  const ByteRange range = desc.byteRange();
  const int64_t bytes = range.end - range.begin;
  if (use != Use::Read || !needsPrivateCopy(desc.dtype, bytes)) return NDArray::borrow(first, desc);
  std::shared_ptr<std::byte> owner;
  std::byte* copy = reserve(bytes);
  if (copy == nullptr) copy = (owner = borrowStaging(bytes)).get();
  std::memcpy(copy, first + range.begin, bytes);
  for (int64_t i = 0; desc.dtype == DataType::BOOL && i < bytes; ++i) copy[i] = std::byte{copy[i] != std::byte{0}};
  return NDArray::borrow(copy - range.begin, desc, std::move(owner));
}

std::byte* Call::reserve(int64_t bytes) {
  if (bytes > payload_.capacity - payload_.used) return nullptr;
  return payload_.memory + std::exchange(payload_.used, payload_.used + roundUp(bytes, kCacheLineBytes));
}

void Call::transfer(const Stretch& stretch, bool toJava) {
  jobject array = env_->GetObjectArrayElement(references_, stretch.reference);
  check(env_);
  copyElements(env_, array, stretch.first, stretch.elements, toJava);
  env_->DeleteLocalRef(array);
}

void Call::putText(std::string_view text) {
  put(std::ssize(text));
  const size_t first = reply_.size();
  reply_.resize(first + ceilDiv(std::ssize(text), sizeof(int64_t)));
  text.copy(reinterpret_cast<char*>(reply_.data() + first), text.size());
}

void Call::putIntegers(const SmallVector<int64_t>& values) {
  put(std::ssize(values));
  reply_.append(values.begin(), values.end());
}

void Call::putArray(const NDArray& array) {
  const TensorDesc& desc = array.desc();
  const int64_t length = desc.length();
  if (length > kLongestJavaArray) throw badShape("a result is {}, which is too long for a Java array", desc);
  if (!isObject(desc.dtype) && !desc.isDense() && !desc.hasStrides(denseStrides(desc.shape, desc.memoryOrder()))) {
    return putArray(array.dup());
  }
  put(static_cast<int64_t>(desc.dtype));
  if (array.isNone()) return;
  if (array.isSequence()) {
    put(static_cast<int64_t>(array.itemType()));
    put(std::ssize(array.items()));
    for (const NDArray& item : array.items()) putArray(item);
    return;
  }
  putIntegers(desc.shape);
  if (desc.dtype == DataType::UTF8) {
    for (int64_t i = 0; i < length; ++i) putText(array.stringAt(i));
    return;
  }
  putIntegers(desc.strides);
  const int64_t bytes = desc.bytes();
  if (std::byte* room = reserve(bytes)) {
    if (bytes > 0) std::memcpy(room, array.buffer(), bytes);
    put(kInPayload);
    put(room - payload_.memory);
  } else {
    largeResults_.push_back(array);
    put(kOnHeap);
    put(std::ssize(largeResults_));
  }
}

void Call::fail() {
  const bindings::Failure failure = bindings::currentFailure();
  written_.clear();
  largeResults_.clear();
  reply_ = {static_cast<int64_t>(failure.status)};
  putText(failure.message);
}

jobjectArray Call::finish() {
  for (const Stretch& stretch : written_) transfer(stretch, /*toJava=*/true);
  if (largeResults_.empty() && reply_.size() <= kFewestWords) [[likely]] {
    env_->SetLongArrayRegion(words_, 0, static_cast<jsize>(reply_.size()), reply_.data());
    return nullptr;
  }
  if (std::ssize(reply_) > kLongestJavaArray) throw std::bad_alloc();
  largeResults_.insert(largeResults_.begin(),
                       NDArray::borrow(reply_.data(), TensorDesc::dense({DataType::INT64, {std::ssize(reply_)}})));
  jclass objectClass = env_->FindClass("java/lang/Object");
  check(env_);
  jobjectArray arrays = env_->NewObjectArray(static_cast<jsize>(largeResults_.size()), objectClass, nullptr);
  check(env_);
  jsize index = 0;
  for (const NDArray& result : largeResults_) {
    jobject array = nullptr;
    visitJavaArray(result.dataType(), [&](auto functions) { array = (env_->*functions.create)(result.lengthOf()); });
    check(env_);
    copyElements(env_, array, 0, result, /*toJava=*/true);
    env_->SetObjectArrayElement(arrays, index++, array);
    check(env_);
    env_->DeleteLocalRef(array);
  }
  return arrays;
}

}  // namespace sd::jni
