#pragma once

#include <compare>

#include "formats/samediff/flat_graph.h"

// Finds the branches and loops in TensorFlow's dataflow, where values are dead or alive and frames hold the back edges.
namespace sd::formats::samediff {

/// What must hold for a value to be alive: a predicate is false or true, or a frame is running.
struct Guard {
  enum class Kind { False, True, Frame };
  /// The predicate's value, or the frame's number.
  int64_t subject = 0;
  Kind kind = Kind::False;

  auto operator<=>(const Guard&) const = default;
};
/// Sorted.
using Guards = std::vector<Guard>;

/// A node, or a whole loop. Units form no cycles.
struct Unit {
  enum class Kind {
    Op,
    /// Each output is input 0, once its guards hold.
    Pass,
    /// The inputs are the predicate, and the values for when it is true and false.
    Branch,
    /// The inputs are the predicate, each carried value's first value, and each one's next.
    Loop,
    /// A value that a loop carries, which the loop supplies.
    Carried,
    /// It cannot be run, for the reason in `problem`.
    Refused,
  };

  Kind kind = Kind::Op;
  /// For a loop, its first exit.
  const FlatNode* node = nullptr;
  ValueIndices inputs;
  ValueIndices outputs;
  ValueIndices after;
  Guards guards;
  std::string problem;

  /// Of a loop: its frame, what it carries, and which of those each output is.
  Guard frame;
  ValueIndices carried;
  std::vector<size_t> exits;
};

struct Dataflow {
  /// In running order. Nodes on a cycle outside any frame are left out, such as the counter of ND4J's own loops.
  std::vector<Unit> units;
  /// The unit that gives each value; kNone for stored values, and for those that are left out.
  std::vector<int32_t> unitOf;
};

Dataflow analyse(const FlatGraph& graph);

/// The values that a user most likely wants: those that nothing else uses, short of the losses and their labels.
ValueIndices defaultOutputs(const FlatGraph& graph, const Dataflow& flow);

}  // namespace sd::formats::samediff
