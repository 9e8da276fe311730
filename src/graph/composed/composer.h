#pragma once

#include "graph/composed/composed.h"

namespace sd::graph {

/// Takes the terms of a composed op, and spells out the composed ops among them.
class Composer : public TermSink {
 public:
  virtual ~Composer() = default;
  virtual const NDArray* contentsOf(ValueId value) = 0;

  /// Gives at least `outputs` results.
  std::vector<ValueId> expand(const ops::OpDef& op, std::span<const ValueId> inputs, const ops::OpArgs& args,
                              size_t outputs);

  std::vector<ValueId> emitAll(const ops::OpDef& op, std::vector<ValueId> inputs, const ops::OpArgs& args,
                               size_t outputs) final;
  void finishOutput(size_t /*index*/, ValueId /*value*/) final {}

 private:
  virtual std::vector<ValueId> emitPlain(Node node, size_t outputs) = 0;
};

/// Adds the terms of an eager call to `graph`, with their results as its outputs. False if they would hold only for
/// the call's own arrays.
bool addAsOutputs(Graph& graph, const ops::OpDef& op, std::span<const ValueId> inputs, const ops::OpArgs& args);

}  // namespace sd::graph
