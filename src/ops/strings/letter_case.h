#pragma once

namespace sd::ops {

/// Unicode's mappings from one character to one. They ignore the process's locale.
char32_t lowerCase(char32_t code);
char32_t upperCase(char32_t code);

}  // namespace sd::ops
