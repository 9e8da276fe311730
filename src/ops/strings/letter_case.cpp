#include "ops/strings/letter_case.h"

#include <clocale>
#include <cwctype>

#include "array/error.h"

namespace sd::ops {
namespace {

locale_t unicodeLocale() {
  static const auto kLocale = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  if (kLocale == nullptr) throw unsupported("the case of letters beyond ASCII needs the system's C.UTF-8 locale");
  return kLocale;
}

}  // namespace

char32_t lowerCase(char32_t code) {
  if (code >= 0x80) return towlower_l(code, unicodeLocale());
  return code >= 'A' && code <= 'Z' ? code - 'A' + 'a' : code;
}

char32_t upperCase(char32_t code) {
  if (code >= 0x80) return towupper_l(code, unicodeLocale());
  return code >= 'a' && code <= 'z' ? code - 'a' + 'A' : code;
}

}  // namespace sd::ops
