#include "ops/declarable/control.h"

#include "ops/common/rules.h"

namespace sd::ops {
namespace {

std::vector<NDArray> needsSubgraphs(const OpCall& /*call*/, const KernelOptions& /*options*/) {
  throw badArgument("it runs subgraphs, so it must be added to a graph with addControl()");
}

constexpr OpDef define(std::string_view name, std::string_view summary) {
  return {.name = name,
          .summary = summary,
          .minInputs = 0,
          .maxInputs = OpDef::kVariadic,
          .elements = ElementUse::Any,
          .compute = needsSubgraphs};
}

}  // namespace

ScanArgs ScanArgs::from(const OpArgs& args) {
  const int64_t ways = (std::ssize(args.iArgs) - 1) / 2;
  const int64_t scanned = inRange(args.i(0), 1, ways, "the number of scanned inputs");
  ScanArgs result{.batched = args.b(0, false)};
  for (int64_t i = 0; i < ways; ++i) {
    (i < scanned ? result.inputs : result.outputs).push_back({args.i(1 + 2 * i), args.i(2 + 2 * i) != 0});
  }
  return result;
}

OpArgs ScanArgs::encode() const {
  OpArgs args{.iArgs = {std::ssize(inputs)}, .bArgs = {batched}};
  for (const auto* ways : {&inputs, &outputs}) {
    for (const Way& way : *ways) {
      args.iArgs.push_back(way.axis);
      args.iArgs.push_back(way.backwards ? 1 : 0);
    }
  }
  return args;
}

const OpDef branch::kDef = define("branch", "condition: the outputs of one of two subgraphs");
const OpDef loop::kDef = define("loop", "limit?, condition?, carried values: a subgraph, run again and again");
const OpDef scan::kDef =
    define("scan", "carried values, arrays: a subgraph, run on each slice. I: arrays, (axis, backwards)... B: batched");
const OpDef sequence_map::kDef = define("sequence_map", "sequence, further values: a subgraph, run on each item");

bool isControl(const OpDef& op) { return op.compute == needsSubgraphs; }

}  // namespace sd::ops
