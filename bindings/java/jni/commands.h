#pragma once

#include <filesystem>
#include <span>

#include "call.h"

namespace sd::jni {

/// One constant of Command.java. Reading arrays calls JNI, so it does that before it changes stacks.
struct Command {
  std::string_view name;
  void (*run)(Call&);
};

std::span<const Command> libraryCommands();
std::span<const Command> arrayCommands();
std::span<const Command> graphCommands();
std::span<const Command> modelCommands();
std::span<const Command> trainingCommands();
std::span<const Command> quantizeCommands();
std::span<const Command> vulkanCommands();

}  // namespace sd::jni
