#pragma once

#include "graph/graph_copy.h"
#include "graph/model.h"

// The graphs that a Trainer keeps and gives out.
namespace sd::graph {

/// Begins the names of a checkpoint's own constants, and of the step graph's own inputs.
inline constexpr std::string_view kTrainingPrefix = "spindle.training/";

/// The graph without a checkpoint's constants, and with a variable of its own for each that an exporter merged with an
/// equal one.
Graph separateVariables(const Graph& graph);
/// The graph with other contents for some constants.
Graph withConstants(const Graph& graph, const NamedArrays& contents);
/// What `outputs` need of the graph, with dropout and batch norm as in inference.
Graph forInference(const Graph& graph, const std::vector<ValueId>& outputs);

/// Copies the inputs, in their order, and then the constants, with other contents for some.
void copyGivenValues(const Graph& graph, GraphCopy& copy, const NamedArrays& contents = {});
/// How many node inputs read each value.
std::vector<int> countUses(const Graph& graph);
bool isBatchNorm(const Node& node);
/// Copies either kind of batch norm as one that keeps to the statistics that it is given.
void addFixedBatchNorm(GraphCopy& copy, Node node);

}  // namespace sd::graph
