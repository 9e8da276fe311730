#pragma once

#include <cstdint>
#include <memory>

namespace sd::jni {

// The native objects behind Java's handles. Handle.java sees to it that none is freed twice, or while it is in use.

/// Gives the object's address.
int64_t keepObject(std::shared_ptr<void> object);
void freeObject(int64_t address);
/// For when the class loader is gone.
void freeAllObjects();

}  // namespace sd::jni
