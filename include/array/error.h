#pragma once

#include <stdexcept>
#include <string>
#include <string_view>

#include "array/text.h"

namespace sd {

enum class ErrorKind { BadArgument, BadShape, BadType, BadFile, Unsupported, OutOfMemory, Cancelled, DeviceFailure };

/// Every failure that bad input can cause. The message names the place, the rule and the values.
class Error : public std::runtime_error {
 public:
  Error(ErrorKind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}

  ErrorKind kind() const { return kind_; }

  /// The same error with "place: " in front, where the place is an op, a node or a file.
  Error within(std::string_view place) const;

 private:
  ErrorKind kind_;
};

template <typename... Values>
[[gnu::cold]] Error badArgument(std::string_view pattern, const Values&... values) {
  return {ErrorKind::BadArgument, formatText(pattern, values...)};
}
template <typename... Values>
[[gnu::cold]] Error badShape(std::string_view pattern, const Values&... values) {
  return {ErrorKind::BadShape, formatText(pattern, values...)};
}
template <typename... Values>
[[gnu::cold]] Error badType(std::string_view pattern, const Values&... values) {
  return {ErrorKind::BadType, formatText(pattern, values...)};
}
template <typename... Values>
[[gnu::cold]] Error badFile(std::string_view pattern, const Values&... values) {
  return {ErrorKind::BadFile, formatText(pattern, values...)};
}
template <typename... Values>
[[gnu::cold]] Error unsupported(std::string_view pattern, const Values&... values) {
  return {ErrorKind::Unsupported, formatText(pattern, values...)};
}

}  // namespace sd
