// What a call and a node cost when there is next to no arithmetic.
#include "array/ndarray_factory.h"
#include "graph/model.h"
#include "harness.h"
#include "ops/declarable/ops.h"

namespace sd::bench {
namespace {

constexpr int64_t kElements = 16;
constexpr int kNodes = 1000;

// Every four nodes compute |x + a| b - c with b below 1, so values stay in range.
Work prepareChain(bool optimize) {
  graph::Graph graph;
  graph::ValueId value = graph.addInput("x", {DataType::FLOAT32, std::vector<graph::Dim>{kElements}});
  const auto constant = [&] { return graph.addConstant(random({kElements}, DataType::FLOAT32, 0.25, 0.75)); };
  for (int i = 0; i < kNodes; i += 4) {
    value = graph.add<ops::abs>({graph.add<ops::add>({value, constant()})});
    value = graph.add<ops::multiply>({value, constant()});
    value = graph.add<ops::subtract>({value, constant()});
  }
  graph.addOutput(value);
  const graph::Model model(std::move(graph), {.optimize = optimize});
  const NDArray x = random({kElements});
  return {.run = [model, x] { model.run(std::array{&x}); },
          .label = formatText("{} steps", model.describe({{"x", x}}).steps.size()),
          .nodes = kNodes};
}

Work running(graph::Graph graph, const NDArray& x) {
  return {.run = [model = graph::Model(std::move(graph)), x] { model.run(std::array{&x}); }, .nodes = kNodes};
}

// Each turn counts as a node.
Work prepareLoop() {
  graph::Graph graph;
  const graph::ValueId x = graph.addInput("x", {});
  graph::Graph body;
  body.addParameter();
  body.addOutput(body.addParameter());
  body.addOutput(body.add<ops::subtract>({body.capture(x), body.addParameter()}));
  const graph::ValueId turns = graph.addConstant(NDArrayFactory::scalar<int64_t>(kNodes));
  graph.addOutput(graph.addControl(ops::loop::kDef, {turns, graph::kNoValue, x}, {}, {body}, {"y"})[0]);
  return running(std::move(graph), random({kElements}));
}

// Each stage counts as a node. Its input is the shape that the one before computed.
Work prepareStages() {
  graph::Graph graph;
  const graph::ValueId x = graph.addInput("x", {DataType::INT64});
  graph::ValueId value = x;
  for (int i = 0; i < kNodes; ++i) value = graph.add<ops::abs>({graph.add<ops::reshape>({x, value})});
  graph.addOutput(value);
  return running(std::move(graph), NDArrayFactory::vector<int64_t>({1}));
}

}  // namespace

void addOverheadCases() {
  addCall("overhead/eager/context", [] { return Call{"add", {random({kElements}), random({kElements})}}; });
  addWork("overhead/eager/execute", [] {
    return Work{[x = random({kElements}), y = random({kElements}), z = random({kElements})]() mutable {
      ops::add().execute({&x, &y}, {&z});
    }};
  });
  addWork("overhead/eager/evaluate",
          [] { return Work{[x = random({kElements}), y = random({kElements})] { ops::add().evaluate({&x, &y}); }}; });
  addWork("overhead/graph/unfused", [] { return prepareChain(false); });
  addWork("overhead/graph/fused", [] { return prepareChain(true); });
  addWork("overhead/graph/loop", prepareLoop);
  addWork("overhead/graph/stages", prepareStages);
}

}  // namespace sd::bench
