#pragma once

#include "array/function_ref.h"

namespace sd::jni {

// A JVM promises native code only 80 KiB of stack, and dies if it overflows. These run the engine on a stack of its
// own where need be. The work must not call JNI. Its exceptions pass through.

/// For work whose depth follows a user's file or graph: reading, compiling and freeing.
void onLargeStack(FunctionRef<void()> work);
/// For runs. It stays on the thread's own stack if half a megabyte of that is left.
void withEnoughStack(FunctionRef<void()> work);

}  // namespace sd::jni
