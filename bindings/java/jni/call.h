#pragma once

#include <jni.h>

#include <bit>
#include <optional>
#include <string>
#include <vector>

#include "objects.h"
#include "ops/declarable/op_def.h"

namespace sd::jni {

/// A JNI function failed, and left its exception for Java.
struct PendingException {};

/// Direct memory that both sides reach without JNI. Small arrays travel through it, first the request's and then the
/// reply's.
struct Payload {
  std::byte* memory;
  int64_t used;
  int64_t capacity;
};

/// Arrays that may be left out, in the form that the engine takes.
template <typename Array>
struct ArrayList {
  std::vector<NDArray> arrays;
  SmallVector<Array*> pointers;
};

/// The native half of Message.java, which describes the encoding: a request is read, and a reply is written.
/// Java arrays are copied and never pinned, so the collector does not wait for a run.
class Call {
 public:
  Call(JNIEnv* env, jlongArray words, int count, jobjectArray references, Payload payload);

  int64_t integer() { return request_[next_++]; }
  bool flag() { return integer() != 0; }
  double real() { return std::bit_cast<double>(integer()); }
  DataType type() { return dataTypeFromNumber(integer()); }
  std::string text();
  SmallVector<int64_t> integers();
  ops::OpArgs args();
  /// Null for address 0.
  template <typename T>
  T* pointer() {
    return reinterpret_cast<T*>(integer());  // NOLINT(performance-no-int-to-ptr)
  }
  template <typename T>
  T& object() {
    return *pointer<T>();
  }
  /// It may lie in memory that only lasts for this call.
  NDArray array() { return readArray(type(), Use::Read); }
  ArrayList<const NDArray> inputs() { return readArrays<const NDArray>(Use::Read); }
  /// Arrays that the engine fills. finish() brings their contents back to Java.
  ArrayList<NDArray> outputs(bool readsOldContents) {
    return readArrays<NDArray>(readsOldContents ? Use::Update : Use::Write);
  }

  void put(int64_t word) { reply_.push_back(word); }
  void putReal(double value) { put(std::bit_cast<int64_t>(value)); }
  void putText(std::string_view text);
  void putIntegers(const SmallVector<int64_t>& values);
  void putArray(const NDArray& array);
  template <typename T>
  void putObject(std::shared_ptr<T> object) {
    put(keepObject(std::move(object)));
  }

  /// Replaces the reply with the exception that is being handled.
  void fail();
  /// Hands the reply to Java, and gives the arrays that it refers to, or null.
  jobjectArray finish();

 private:
  enum class Use { Read, Write, Update };
  /// The native copy of a stretch of one of the request's Java arrays.
  struct Stretch {
    jsize reference;
    jsize first;
    NDArray elements;
  };

  template <typename Array>
  ArrayList<Array> readArrays(Use use) {
    ArrayList<Array> list;
    const int64_t count = integer();
    list.arrays.reserve(count);
    for (int64_t i = 0; i < count; ++i) {
      const int64_t number = integer();
      list.pointers.push_back(number == 0 ? nullptr
                                          : &list.arrays.emplace_back(readArray(static_cast<DataType>(number), use)));
    }
    return list;
  }
  NDArray readArray(DataType type, Use use);
  NDArray readHeapArray(const TensorDesc& desc, Use use);
  NDArray readDirectArray(const TensorDesc& desc, Use use);
  /// Null if the payload has no room.
  std::byte* reserve(int64_t bytes);
  void transfer(const Stretch& stretch, bool toJava);

  JNIEnv* env_;
  jlongArray words_;
  jobjectArray references_;
  Payload payload_;
  SmallVector<int64_t, 128> request_;
  size_t next_ = 0;
  /// It starts with the status.
  SmallVector<int64_t, 128> reply_{0};
  std::vector<Stretch> written_;
  std::vector<NDArray> largeResults_;
};

}  // namespace sd::jni
