#pragma once

#include <chrono>
#include <exception>
#include <new>
#include <optional>

#include "graph/graph.h"

namespace sd::bindings {

/// The numbers of spindle_status, and of the failures that Java turns into exceptions.
enum class Status : int {
  Ok,
  BadArgument,
  BadShape,
  BadType,
  BadFile,
  Unsupported,
  OutOfMemory,
  Cancelled,
  Internal,
  DeviceFailure
};

struct Failure {
  Status status;
  /// Lives as long as the exception.
  const char* message;
};

/// Describes the exception that is being handled.
Failure currentFailure() noexcept;

/// Empty for a timeout that is negative, or too long for the clock.
std::optional<std::chrono::steady_clock::time_point> deadlineAfter(double seconds);

/// A copy, as a vector of u8.
inline NDArray bytesAsArray(std::string_view bytes) {
  return NDArray::borrow(bytes.data(), TensorDesc::dense({DataType::UINT8, {std::ssize(bytes)}})).dup();
}

/// Adds any op. Only control ops take subgraphs, and they need them.
std::vector<graph::ValueId> addNode(graph::Graph& graph, const ops::OpDef& op, std::vector<graph::ValueId> inputs,
                                    const ops::OpArgs& args, std::vector<graph::Graph> subgraphs,
                                    std::vector<std::string> outputNames);

}  // namespace sd::bindings
