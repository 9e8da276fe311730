// The native methods of Native.java, and the library's life in the JVM.

#include <atomic>
#include <new>

#include "commands.h"

namespace sd::jni {
namespace {

struct Destructor {
  void (*destroy)(void*);
  void* object;
  Destructor* next;
};
/// Those of static objects, the latest first.
constinit std::atomic<Destructor*> destructors = nullptr;
/// The system keeps the library mapped while threads hold its thread-local objects, so it may be found again.
constinit std::atomic<bool> unloaded = false;

jstring version(JNIEnv* env, jclass) { return env->NewStringUTF(SPINDLE_VERSION); }

jlong findCommand(JNIEnv* env, jclass, jstring name) {
  const char* wanted = env->GetStringUTFChars(name, nullptr);
  if (wanted == nullptr) return 0;
  const Command* found = nullptr;
  for (const auto commands : {libraryCommands(), vulkanCommands(), arrayCommands(), graphCommands(), modelCommands(),
                              trainingCommands(), quantizeCommands()}) {
    for (const Command& command : commands) found = command.name == wanted ? &command : found;
  }
  env->ReleaseStringUTFChars(name, wanted);
  return reinterpret_cast<jlong>(found);
}

jobjectArray call(JNIEnv* env, jclass, jlong command, jlongArray words, jint count, jobjectArray references,
                  jlong payload, jint used, jint capacity) noexcept {
  try {
    // NOLINTBEGIN(performance-no-int-to-ptr)
    Call call(env, words, count, references, {reinterpret_cast<std::byte*>(payload), used, capacity});
    try {
      reinterpret_cast<const Command*>(command)->run(call);
    } catch (const PendingException&) {
      throw;
    } catch (...) {
      call.fail();
    }
    // NOLINTEND(performance-no-int-to-ptr)
    return call.finish();
  } catch (...) {
    if (env->ExceptionCheck() != 0) return nullptr;
    if (jclass error = env->FindClass("java/lang/OutOfMemoryError"))
      env->ThrowNew(error, "no memory for Spindle's reply");
    return nullptr;
  }
}

jlong address(JNIEnv* env, jclass, jobject buffer) {
  return reinterpret_cast<jlong>(env->GetDirectBufferAddress(buffer));
}

jobject bytesAt(JNIEnv* env, jclass, jlong first, jint count) {
  return env->NewDirectByteBuffer(reinterpret_cast<void*>(first), count);  // NOLINT(performance-no-int-to-ptr)
}

jobject field(JNIEnv* env, jclass, jobject buffer, jstring name, jstring signature) {
  const char* nameText = env->GetStringUTFChars(name, nullptr);
  if (nameText == nullptr) return nullptr;
  const char* signatureText = env->GetStringUTFChars(signature, nullptr);
  jfieldID id = nullptr;
  if (signatureText != nullptr) {
    id = env->GetFieldID(env->GetObjectClass(buffer), nameText, signatureText);
    if (id == nullptr) env->ExceptionClear();
    env->ReleaseStringUTFChars(signature, signatureText);
  }
  env->ReleaseStringUTFChars(name, nameText);
  return id != nullptr ? env->GetObjectField(buffer, id) : nullptr;
}

template <typename Function>
JNINativeMethod method(const char* name, const char* signature, Function* function) {
  return {const_cast<char*>(name), const_cast<char*>(signature), reinterpret_cast<void*>(function)};
}

}  // namespace

// Daemon threads may still be running models when the JVM exits, so static objects are not destroyed then. The linker
// sends their registrations here, and they are destroyed when the class loader is gone.
// NOLINTNEXTLINE(bugprone-reserved-identifier): the linker's name for a wrapped function
extern "C" int __wrap___cxa_atexit(void (*destroy)(void*), void* object, void*) {
  auto* added = new (std::nothrow) Destructor{destroy, object, destructors.load()};
  while (added != nullptr && !destructors.compare_exchange_weak(added->next, added)) continue;
  return 0;
}

extern "C" JNIEXPORT jint JNI_OnLoad(JavaVM* vm, void*) {
  JNIEnv* env = nullptr;
  if (vm->GetEnv(reinterpret_cast<void**>(&env), JNI_VERSION_1_8) != JNI_OK) return JNI_ERR;
  if (unloaded) {
    jclass error = env->FindClass("java/lang/UnsatisfiedLinkError");
    if (error != nullptr) env->ThrowNew(error, "the library was used up by another classloader");
    return JNI_ERR;
  }
  const JNINativeMethod methods[] = {
      method("version", "()Ljava/lang/String;", version),
      method("findCommand", "(Ljava/lang/String;)J", findCommand),
      method("call", "(J[JI[Ljava/lang/Object;JII)[Ljava/lang/Object;", call),
      method("address", "(Ljava/nio/Buffer;)J", address),
      method("bytesAt", "(JI)Ljava/nio/ByteBuffer;", bytesAt),
      method("field", "(Ljava/nio/Buffer;Ljava/lang/String;Ljava/lang/String;)Ljava/lang/Object;", field),
  };
  jclass owner = env->FindClass("dev/spindle/Native");
  return owner != nullptr && env->RegisterNatives(owner, methods, std::size(methods)) == JNI_OK ? JNI_VERSION_1_8
                                                                                                : JNI_ERR;
}

// The thread pool is a static object, so this also ends its workers.
extern "C" JNIEXPORT void JNI_OnUnload(JavaVM*, void*) {
  unloaded = true;
  try {
    freeAllObjects();
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the destructors below free them too
  }
  while (const Destructor* latest = destructors.load()) {
    destructors = latest->next;
    latest->destroy(latest->object);
    delete latest;
  }
}

}  // namespace sd::jni
