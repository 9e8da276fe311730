#pragma once

#include <string>
#include <string_view>

namespace sd {

/// What takeCodePoint() gives for a byte that starts no well-formed character.
inline constexpr char32_t kInvalidCodePoint = 0x110000;

/// Removes the first character from text that is not empty.
char32_t takeCodePoint(std::string_view& text);
/// Throws for a number that is no character.
void appendCodePoint(std::string& text, char32_t code);

}  // namespace sd
