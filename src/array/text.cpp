#include "array/text.h"

#include <charconv>

namespace sd::detail {

std::string floatText(double value) {
  char text[32];
  return {text, std::to_chars(text, text + sizeof(text), value, std::chars_format::general, 7).ptr};
}

std::string substitute(std::string_view pattern, std::initializer_list<std::string> values) {
  std::string text;
  for (const std::string& value : values) {
    const size_t slot = pattern.find("{}");
    if (slot == std::string_view::npos) break;
    text.append(pattern.substr(0, slot)).append(value);
    pattern.remove_prefix(slot + 2);
  }
  return text.append(pattern);
}

}  // namespace sd::detail
