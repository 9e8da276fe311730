#pragma once

#include "ops/declarable/declarable_op.h"

// Ops that run subgraphs. They exist only in graphs: see Graph::addControl().
namespace sd::ops {

/// condition: the outputs of the first subgraph if it holds, and else of the second. Neither has inputs.
SD_DECLARE_OP(branch);

/// limit?, condition?, carried values: runs the body until `limit` turns are done or the condition fails.
/// The body takes the turn's number (i64), the condition and the carried values. It gives the next condition, which
/// counts only if the op has one, the next carried values, and any further outputs. The op gives the last carried
/// values, and each further output stacked along a new first axis.
SD_DECLARE_OP(loop);

struct ScanArgs {
  /// Where an array is taken apart or put together.
  struct Way {
    int64_t axis = 0;
    bool backwards = false;
  };
  /// One for each scanned input, and one for each stacked output.
  std::vector<Way> inputs;
  std::vector<Way> outputs;
  /// Every input and output has a further first axis, along which separate scans lie.
  bool batched = false;

  static ScanArgs from(const OpArgs& args);
  OpArgs encode() const;
};
/// carried values, scanned arrays: runs the body on the carried values and one slice of each array after another.
/// The body gives the next carried values and any further outputs; the op gives the last ones, and the others stacked.
SD_DECLARE_OP(scan);

/// sequence, further values: runs the body once per item, on that item of each sequence and on all of each array.
/// Gives a sequence for each of the body's outputs.
SD_DECLARE_OP(sequence_map);

bool isControl(const OpDef& op);

}  // namespace sd::ops
