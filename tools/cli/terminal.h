#pragma once

#include <iostream>
#include <string>

#include "array/text.h"

namespace sd::cli {

/// Names come from files, and must not be able to send commands to a terminal.
inline std::string printable(std::string_view text) {
  std::string shown;
  for (const char c : text) {
    const auto code = static_cast<unsigned char>(c);
    if ((code >= 0x20 && code != 0x7f) || c == '\n') {
      shown += c;
    } else {
      constexpr std::string_view kDigits = "0123456789abcdef";
      shown += {'\\', 'x', kDigits[code / 16], kDigits[code % 16]};
    }
  }
  return shown;
}

template <typename... Values>
void printLine(std::string_view pattern, const Values&... values) {
  std::cout << printable(formatText(pattern, values...)) << '\n';
}

inline std::string padded(std::string_view text, size_t width) {
  return std::string(text).append(width > text.size() ? width - text.size() : 0, ' ');
}

}  // namespace sd::cli
