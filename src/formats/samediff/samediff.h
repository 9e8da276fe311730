#pragma once

#include <string_view>

#include "graph/graph.h"

namespace sd::formats::samediff {

/// A FlatGraph has no magic number, but no other model file starts with so small an offset.
bool recognizes(std::string_view bytes);
/// The graph owns copies of all arrays, since Java writes them big-endian.
graph::Graph importGraph(std::string_view bytes);

}  // namespace sd::formats::samediff
