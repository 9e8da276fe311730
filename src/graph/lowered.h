#pragma once

#include <deque>

#include "graph/weight_store.h"

namespace sd::graph {

struct Block;

/// A node, with what the planner needs to know of it on every shape. A run leaves the caches cold for the next
/// plan, so all that a repeated layer needs lies here, in order, and the node itself is not read.
struct Instruction {
  /// For its name and arguments. Its inputs and outputs have other numbers.
  const Node* node;
  const ops::OpDef* op;
  SmallVector<ValueId, 4> inputs;
  SmallVector<ValueId, 2> outputs;
  /// Within a Program, shared by instructions that give equal results on equal inputs.
  uint32_t kind = 0;
  /// Within a Program: a shape depends on its results, so it is computed while planning.
  bool decidesShapes = false;
  /// No kernel can be bound for it ahead of a run: it sizes its own outputs, or may meet strings or sequences.
  bool isDirect = false;
  std::vector<Instruction> unfused;
  /// A control op's subgraphs. They read the values around them under those values' own numbers.
  std::vector<Block> blocks;
};

struct Block {
  std::vector<ValueId> inputs;
  std::vector<Instruction> instructions;
  std::vector<ValueId> outputs;
};

/// Calls visit(value) for all that an instruction or any part of it reads, whether from within or from outside.
template <typename Visit>
void forEachRead(const Instruction& instruction, const Visit& visit) {
  for (const ValueId id : instruction.inputs) {
    if (id != kNoValue) visit(id);
  }
  for (const Instruction& part : instruction.unfused) forEachRead(part, visit);
  for (const Block& block : instruction.blocks) {
    for (const Instruction& part : block.instructions) forEachRead(part, visit);
    for (const ValueId id : block.outputs) visit(id);
  }
}

/// A graph and its subgraphs, each rewritten on its own, with all of their values under one numbering.
struct Lowered {
  struct Entry {
    const Value* value;
    /// A constant, or an input's default.
    WeightId weight = kNoWeight;
    bool mayBeObject = false;

    bool isConstant() const { return weight != kNoWeight && !value->input; }
  };
  std::vector<Entry> values;
  Block main;
  /// What the pointers above point into.
  std::deque<Graph> graphs;
};

/// Rewrites `graph` to give `outputs`, and hands all constants to `weights`.
Lowered lower(Graph graph, std::vector<ValueId> outputs, const ModelOptions& options, WeightStore& weights);

}  // namespace sd::graph
