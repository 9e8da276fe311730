// Arrays, eager ops and a graph built in code, as docs/cpp.md shows them.
#include <iostream>

#include "array/along_dimensions.h"
#include "array/ndarray_factory.h"
#include "graph/model.h"
#include "ops/declarable/ops.h"

int main() {  // NOLINT(bugprone-exception-escape): nothing here comes from outside
  auto x = sd::NDArrayFactory::create<float>('f', {2, 3});
  x.linspace(1.0);
  const sd::NDArray column = x.slice(1, 0, 1);
  const sd::NDArray row = sd::tensorAlongDimension(x, 0, {1});
  std::cout << x << '\n' << column.e<float>(1, 0) << '\n';
  std::cout << row << '\n';

  const sd::NDArray y = x.transpose();
  auto z = sd::NDArrayFactory::create<float>('c', {2, 2});
  sd::ops::matmul().execute({&x, &y}, {&z});
  const sd::NDArray sums = sd::ops::reduce_sum().evaluate({&z}, {.iArgs = {1}})[0];
  std::cout << sums << '\n';

  sd::graph::Graph graph;
  const auto input = graph.addInput("x", {sd::DataType::FLOAT32, std::vector<sd::graph::Dim>{{"batch"}, 3}});
  const auto product = graph.add<sd::ops::matmul>({input, graph.addConstant(y)});
  graph.addOutput(graph.add<sd::ops::softmax>({product}, {}, "probabilities"));

  const sd::graph::Model model(std::move(graph), {.kernels = {.threads = 1}});
  std::cout << model.run({{"x", x}}).at("probabilities") << '\n';

  sd::graph::Graph outer;
  const auto start = outer.addInput("x", {});
  sd::graph::Graph body;
  body.addParameter("turn");
  body.addOutput(body.addParameter("condition"));
  body.addOutput(body.add<sd::ops::multiply>({body.addParameter("power"), body.capture(start)}));

  const auto turns = outer.addConstant(sd::NDArrayFactory::scalar<int64_t>(2));
  outer.addOutput(outer.addControl(sd::ops::loop::kDef, {turns, sd::graph::kNoValue, start}, {}, {body}, {"cube"})[0]);
  std::cout << sd::graph::Model(outer).run({{"x", x}}).at("cube") << '\n';
}
