#pragma once

#include <charconv>

#include "graph/graph.h"

// A free axis may have a usual size, which its name states: "w=224". A model is planned for such sizes as it loads.
namespace sd::graph {

inline Dim usually(std::string_view name, int64_t size) { return formatText("{}={}", name, size); }

/// The fixed size or else the usual one, if the axis has either.
inline std::optional<int64_t> usualSize(const Dim& dim) {
  if (dim.size != Dim::kFree) return dim.size;
  const std::string_view name = dim.name;
  const size_t sign = name.find('=');
  if (sign == std::string_view::npos) return std::nullopt;
  int32_t size = 0;
  const auto [end, failure] = std::from_chars(name.begin() + sign + 1, name.end(), size);
  return failure == std::errc() && end == name.end() && size > 0 ? std::optional<int64_t>(size) : std::nullopt;
}

}  // namespace sd::graph
