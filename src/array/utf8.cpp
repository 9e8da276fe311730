#include "array/utf8.h"

#include <bit>

#include "array/error.h"

namespace sd {
namespace {

// The first character that takes each number of bytes.
constexpr char32_t kFirstOfLength[] = {0, 0, 0x80, 0x800, 0x10000};

bool isCharacter(char32_t code) { return code < kInvalidCodePoint && (code < 0xd800 || code > 0xdfff); }

}  // namespace

char32_t takeCodePoint(std::string_view& text) {
  const auto lead = static_cast<uint8_t>(text[0]);
  text.remove_prefix(1);
  const auto length = static_cast<size_t>(std::countl_one(lead));
  if (length == 0) return lead;
  if (length == 1 || length > 4 || length - 1 > text.size()) return kInvalidCodePoint;
  char32_t code = lead & (0x7fU >> length);
  for (const char byte : text.substr(0, length - 1)) {
    if ((byte & 0xc0) != 0x80) return kInvalidCodePoint;
    code = code << 6 | (byte & 0x3f);
  }
  if (code < kFirstOfLength[length] || !isCharacter(code)) return kInvalidCodePoint;
  text.remove_prefix(length - 1);
  return code;
}

void appendCodePoint(std::string& text, char32_t code) {
  if (!isCharacter(code)) throw badArgument("{} is not the number of a Unicode character", static_cast<uint32_t>(code));
  int length = 4;
  while (code < kFirstOfLength[length]) --length;
  text += static_cast<char>(length == 1 ? code : (0xff00U >> length) | (code >> (6 * (length - 1))));
  for (int i = length - 1; i-- > 0;) text += static_cast<char>(0x80 | ((code >> (6 * i)) & 0x3f));
}

}  // namespace sd
