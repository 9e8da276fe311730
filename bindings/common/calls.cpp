#include "common/calls.h"

#include <filesystem>

#include "ops/declarable/control.h"

namespace sd::bindings {

static Status statusOf(ErrorKind kind) {
  switch (kind) {
    case ErrorKind::BadArgument: return Status::BadArgument;
    case ErrorKind::BadShape: return Status::BadShape;
    case ErrorKind::BadType: return Status::BadType;
    case ErrorKind::BadFile: return Status::BadFile;
    case ErrorKind::Unsupported: return Status::Unsupported;
    case ErrorKind::OutOfMemory: return Status::OutOfMemory;
    case ErrorKind::Cancelled: return Status::Cancelled;
    case ErrorKind::DeviceFailure: return Status::DeviceFailure;
    default: return Status::Internal;
  }
}

Failure currentFailure() noexcept {
  try {
    throw;
  } catch (const Error& error) {
    return {statusOf(error.kind()), error.what()};
  } catch (const std::bad_alloc&) {
    return {Status::OutOfMemory, "out of memory"};
  } catch (const std::length_error&) {
    return {Status::OutOfMemory, "out of memory"};
  } catch (const std::filesystem::filesystem_error& error) {
    return {Status::BadFile, error.what()};
  } catch (const std::exception& error) {
    return {Status::Internal, error.what()};
  } catch (...) {
    return {Status::Internal, "an unknown exception"};
  }
}

std::optional<std::chrono::steady_clock::time_point> deadlineAfter(double seconds) {
  constexpr double kLongestSeconds = 1e9;
  if (!(seconds >= 0) || seconds > kLongestSeconds) return std::nullopt;
  return std::chrono::steady_clock::now() + std::chrono::nanoseconds(static_cast<int64_t>(seconds * 1e9));
}

std::vector<graph::ValueId> addNode(graph::Graph& graph, const ops::OpDef& op, std::vector<graph::ValueId> inputs,
                                    const ops::OpArgs& args, std::vector<graph::Graph> subgraphs,
                                    std::vector<std::string> outputNames) {
  if (subgraphs.empty() && !ops::isControl(op))
    return graph.addNode(op, std::move(inputs), args, std::move(outputNames));
  return graph.addControl(op, std::move(inputs), args, std::move(subgraphs), std::move(outputNames));
}

}  // namespace sd::bindings
