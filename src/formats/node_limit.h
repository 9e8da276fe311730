#pragma once

#include "array/error.h"

namespace sd::formats {

/// For a file of another format, with its subgraphs. Readers check it before they spend memory on each node.
inline constexpr int64_t kMostNodes = 1'000'000;

inline void checkNodeCount(int64_t nodes) {
  if (nodes > kMostNodes) throw unsupported("the model has more than {} nodes, which is the limit", kMostNodes);
}

}  // namespace sd::formats
