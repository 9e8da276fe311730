#pragma once

#include "graph/graph.h"

namespace sd::graph {

/// An axis that takes any size, though a file says which one to expect. It has both a size and this name.
inline constexpr std::string_view kUsualSizeName = "usual";

inline Dim usualSize(int64_t size) {
  Dim dim(size);
  dim.name = kUsualSizeName;
  return dim;
}

inline bool takesAnySize(const Dim& dim) { return dim.size == Dim::kFree || dim.name == kUsualSizeName; }

}  // namespace sd::graph
