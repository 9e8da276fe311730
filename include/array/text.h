#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <type_traits>

namespace sd {

namespace detail {
std::string floatText(double value);
std::string substitute(std::string_view pattern, std::initializer_list<std::string> values);
}  // namespace detail

/// Text for a number, a string, a range ("[2,3]"), or any type with a toString() overload beside it.
template <typename T>
std::string toText(const T& value) {
  if constexpr (std::is_convertible_v<const T&, std::string_view>) {
    return std::string(std::string_view(value));
  } else if constexpr (std::is_integral_v<T>) {
    return std::to_string(value);
  } else if constexpr (std::is_floating_point_v<T>) {
    return detail::floatText(value);
  } else if constexpr (requires { toString(value); }) {
    return std::string(toString(value));
  } else {
    std::string items;
    for (const auto& item : value) items.append(",").append(toText(item));
    return std::string("[").append(items, items.empty() ? 0 : 1).append("]");
  }
}

/// Replaces each "{}" with the next value. Far cheaper to compile than <format>, which GCC 12 also lacks.
template <typename... Values>
[[gnu::noinline]] std::string formatText(std::string_view pattern, const Values&... values) {
  return detail::substitute(pattern, {toText(values)...});
}

}  // namespace sd
