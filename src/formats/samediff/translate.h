#pragma once

#include "formats/samediff/flat_graph.h"
#include "graph/graph.h"

namespace sd::formats::samediff {

/// Whether translate() knows the node's op.
bool isSupported(const FlatNode& node);

/// Adds what computes a node to `target`, with one output per name. `inputs` stand for the node's own.
std::vector<graph::ValueId> translate(const FlatGraph& file, const FlatNode& node, graph::Graph& target,
                                      std::vector<graph::ValueId> inputs, std::vector<std::string> names);

/// Gives each op on a tensor array that was built in Java the latest write as its flow, since ND4J changes such an
/// array in place.
void orderTensorArrays(FlatGraph& file);

}  // namespace sd::formats::samediff
