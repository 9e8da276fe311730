#include <set>

#include "graph/autodiff.h"
#include "graph/grad_check.h"
#include "graph/test_graph.h"
#include "ops/declarable/registry.h"
#include "support/kernels.h"

namespace sd::test {
namespace {

using graph::Graph;
using ops::OpArgs;

struct Case {
  std::string op;
  /// Floats become inputs of any shape, whose gradients are checked. The others become constants.
  std::vector<NDArray> inputs;
  OpArgs args;
  size_t outputs = 1;
  /// The number of leading inputs that have a gradient.
  size_t sources = 99;
};
using Cases = std::vector<Case>;

NDArray r(const Shape& shape, double low = -1, double high = 1) { return random(shape, DataType::FLOAT32, low, high); }
NDArray positive(const Shape& shape) { return r(shape, 0.5, 2); }
NDArray ints(std::initializer_list<int64_t> values) { return NDArrayFactory::vector(values); }
NDArray ints(const Shape& shape, std::initializer_list<int64_t> values) { return array<int64_t>(shape, values); }
NDArray bools(const Shape& shape) { return random(shape, DataType::BOOL); }
OpArgs iArgs(const Shape& values) { return {.iArgs = values}; }

Cases elementwiseCases() {
  Cases cases;
  for (const char* op :
       {"identity", "copy", "dropout_layer", "neg",  "abs",  "square", "exp",   "erf",   "sin",   "cos",
        "tan",      "asin", "acos",          "atan", "sinh", "cosh",   "asinh", "atanh", "log1p", "expm1"}) {
    cases.push_back({op, {r({2, 3}, -0.9, 0.9)}});
  }
  for (const char* op : {"softplus", "elu", "relu", "relu6", "lrelu", "sigmoid", "tanh", "swish", "hard_sigmoid",
                         "hard_swish", "gelu_erf", "gelu_tanh"}) {
    cases.push_back({op, {r({30}, -8, 8)}});
  }
  for (const char* op : {"log", "sqrt", "rsqrt", "Reciprocal", "acosh"}) cases.push_back({op, {r({5}, 1.1, 3)}});
  for (const char* op :
       {"add", "subtract", "multiply", "divide", "Pow", "maximum", "minimum", "floormod", "fmod", "tf_atan2"}) {
    cases.push_back({op, {positive({2, 1, 3}), positive({4, 1})}});
    cases.push_back({op, {positive({}), positive({3})}});
  }
  cases.insert(cases.end(), {
                                {"Pow", {r({4}), ints({2})}},
                                {"Pow", {array({2}, {0, 1}), ints({0})}},
                                {"prelu", {r({4, 3}), r({3})}},
                                {"select", {bools({2, 3}), r({3}), r({2, 1})}},
                                {"clipbyvalue", {r({20})}, {.tArgs = {-0.3, 0.1}}},
                                {"clipbyvalue", {r({20}), array({}, {-0.5}), array({1}, {0.4})}},
                                {"lrelu", {r({9})}, {.tArgs = {-0.5}}},
                                {"cast", {r({3})}, iArgs({static_cast<int64_t>(DataType::HALF)})},
                                {"cast_like", {r({3}), r({})}},
                                {"dropout_training", {r({4, 5})}, ops::DropoutArgs{0.3, 7}.encode(), 2},
                            });
  return cases;
}

Cases reductionCases() {
  Cases cases;
  for (const char* op : {"reduce_sum", "reduce_mean", "reduce_max", "reduce_min", "reduce_prod", "reduce_norm1",
                         "reduce_norm2", "reduce_sqnorm"}) {
    cases.push_back({op, {r({2, 3})}});
    cases.push_back({op, {r({2, 3, 2}), ints({0, -1})}});
    cases.push_back({op, {r({2, 3, 2})}, ops::ReduceArgs{{1}, true}.encode()});
  }
  cases.insert(cases.end(), {
                                {"reduce_prod", {array({3, 3}, {0, 2, 3, 0, 0, 4, 1, 2, 3})}, iArgs({1})},
                                {"global_avgpool", {r({2, 3, 2, 2})}},
                                {"global_maxpool", {r({2, 3, 4})}},
                                {"cumsum", {r({3, 4})}, iArgs({1, 0, 1})},
                                {"cumsum", {r({3, 4}), ints({0})}, iArgs({0, 1})},
                                {"softmax", {r({2, 3, 4})}, iArgs({1})},
                                {"log_softmax", {r({2, 3, 4})}, ops::SoftmaxArgs{1, true}.encode()},
                                {"batchnorm",
                                 {r({2, 3, 4}), r({3}), positive({3}), r({3}), r({3})},
                                 ops::BatchNormArgs{.axes = {1}}.encode()},
                                {"batchnorm",
                                 {r({2, 3, 4}), r({8}), positive({2, 4}), r({8})},
                                 ops::BatchNormArgs{false, true, {0, -1}}.encode()},
                            });
  for (const char* op : {"layer_norm", "rms_norm"}) {
    cases.push_back({op, {r({2, 3, 4}), r({4}), r({4})}, ops::LayerNormArgs{.epsilon = 1e-3}.encode()});
    cases.push_back({op, {r({2, 3, 4}), r({3}), r({3})}, ops::LayerNormArgs{{2}, 1e-3, true, true}.encode()});
    cases.push_back({op, {r({3, 4})}, iArgs({0})});
  }
  return cases;
}

Cases movementCases() {
  const NDArray rows = ints({2, 2}, {2, 0, 2, -2});
  Cases cases{
      {"reshape", {r({2, 6}), ints({3, -1})}},
      {"flatten_2d", {r({2, 3, 2})}},
      {"squeeze", {r({2, 1, 3})}},
      {"expand_dims", {r({2, 3})}, iArgs({1})},
      {"align_axis", {r({3}), ints({2, 3, 4})}, iArgs({1})},
      {"permute", {r({2, 3, 4})}, iArgs({1, -1, 0})},
      {"permute", {r({2, 3, 4}), ints({2, 0, 1})}},
      {"transpose", {r({2, 3, 4})}},
      {"broadcast_to", {r({3, 1}), ints({2, 1, 4})}, {.bArgs = {true}}},
      {"slice", {r({3, 4})}, iArgs({1, 1, 2, -1})},
      {"slice_axes", {r({3, 7}), ints({-1}), ints({0}), ints({1}), ints({-2})}},
      {"strided_slice", {r({3, 7})}, iArgs({2, 0, 2, 0, 1, 1, 0, 2, 0, 1, -2})},
      {"relabel", {r({3, 2, 3})}, ops::RelabelArgs{{0, 1, 0}, {1, 2, 0}}.encode()},
      {"split_heads", {r({2, 3, 4})}, iArgs({2})},
      {"merge_heads", {r({2, 3, 2, 2}), ints({1, 1, 1})}},
      {"frames", {r({2, 9, 1}), ints({4}), ints({2})}},
      {"split", {r({2, 6})}, iArgs({3, 1}), 3},
      {"split_v", {r({5, 2}), ints({2, -1})}, {}, 2},
      {"concat", {r({2, 1}), r({0}), r({2, 3})}, iArgs({-1})},
      {"concat", {r({}), r({2})}},
      {"gather", {r({3, 2}), rows}},
      {"gather", {r({2, 3, 2}), rows}, iArgs({1})},
      {"gather", {r({2, 3}), ints({}, {1})}, iArgs({-1})},
      {"gather_elements", {r({2, 3}), rows}, iArgs({1})},
      {"gather_nd", {r({3, 3, 2}), rows}},
      {"top_k", {r({5, 2})}, iArgs({2, 0}), 2},
      {"tile", {r({2, 3})}, iArgs({2, 2})},
      {"compress", {r({3, 2}), array<bool>({3}, {true, false, true})}, iArgs({0})},
      {"im2col", {r({1, 2, 4, 4})}, {.iArgs = {2, 3, 1, 2, 1, 0, 1, 1, 0}, .tArgs = {3}}},
      {"pad", {r({3, 4})}, ops::PadArgs{.paddings = {1, -1, 0, 2}, .value = 5}.encode()},
      {"pad", {r({3, 4}), ints({1, 2}), r({}), ints({-1})}},
      {"pad", {r({3, 4}), ints({2, 2}, {1, 2, 3, 0})}, iArgs({1})},
      {"pad", {r({3, 4})}, ops::PadArgs{ops::PadMode::Edge, {1, 1, 2, 2}}.encode()},
      {"fill", {ints({2, 3}), r({1})}},
      {"scatter_sub", {r({3, 2}), rows, r({2, 2, 2})}},
      {"scatter_add", {r({3, 2}), rows, r({2, 2, 2})}},
      {"scatter_mul", {r({3, 2}), rows, array<double>({2, 2, 2}, {0, 2, 3, 0, 0.5, 0, 4, 0})}},
      {"scatter_div", {r({3, 2}), rows, random({2, 2, 2}, DataType::DOUBLE, 1, 2)}},
      {"scatter_max", {r({3, 2}), rows, r({2, 2, 2})}},
      {"scatter_min", {r({3, 2}), rows, r({2, 2, 2})}},
      {"scatter_upd", {r({4, 2}), rows, r({2, 2, 2})}},
      {"additive_mask", {r({2, 3}), r({}), ints({3})}},
  };
  for (const int64_t mode : {0, 1, 3, 5}) {
    cases.push_back({"scatter_nd_update", {r({3, 3, 2}), rows, r({2, 2})}, iArgs({mode})});
    cases.push_back({"scatter_elements", {r({2, 4}), rows, r({2, 2})}, iArgs({1, mode})});
  }
  for (const int64_t mode : {0, 1, 2}) {
    cases.push_back({"resize", {r({1, 2, 3, 6}), absent(), absent(), ints({1, 2, 7, 4})}, iArgs({mode})});
  }
  return cases;
}

Cases productCases() {
  Cases cases;
  for (int flags = 0; flags < 8; ++flags) {
    const ops::MatmulArgs args{(flags & 1) != 0, (flags & 2) != 0, (flags & 4) != 0, 0.7};
    const auto matrix = [](Shape shape, bool transposed) {
      if (transposed && shape.size() > 1) std::swap(shape.back(), shape[shape.size() - 2]);
      return r(shape);
    };
    for (const auto& [x, y] : std::vector<std::pair<Shape, Shape>>{
             {{2, 2, 3}, {3, 4}}, {{2, 1, 2, 3}, {2, 3, 1}}, {{3}, {2, 3, 4}}, {{2, 2, 3}, {3}}, {{3}, {3}}}) {
      cases.push_back({"matmul", {matrix(x, args.transposeX), matrix(y, args.transposeY)}, args.encode()});
    }
  }
  for (const Activation activation : {Activation::relu(), Activation{Activation::Kind::Gelu}}) {
    cases.push_back({"matmul",
                     {r({2, 3}), r({3, 4}), r({2, 1}), r({4})},
                     ops::MatmulArgs{.beta = 2, .activation = activation}.encode()});
  }
  cases.push_back({"attention",
                   {r({2, 3, 4}), r({4, 5}), r({2, 5, 2}), r({5}), bools({3, 5}), r({}), r({3, 1})},
                   {.tArgs = {0.5}}});
  cases.push_back({"rotary_embedding", {r({1, 2, 2, 6}), r({1, 2, 2}), r({1, 2, 2})}, {}, 1, 1});
  return cases;
}

Cases windowCases() {
  Cases cases;
  const ops::WindowAxis plain{.kernel = 2};
  const ops::WindowAxis odd{.kernel = 3, .stride = 2, .dilation = 2, .padBefore = 2, .padAfter = 1};
  for (int rank = 1; rank <= 3; ++rank) {
    ops::Window window{{rank > 2 ? plain : ops::WindowAxis(), rank > 1 ? plain : ops::WindowAxis(), odd}};
    const auto withAxes = [&](Shape before, int64_t others, int64_t last, const Shape& after) {
      before.resize(before.size() + rank - 1, others);
      before.push_back(last);
      before.append(after.begin(), after.end());
      return r(before);
    };
    const std::string suffix = formatText("{}d", rank);
    for (const std::string& name : {"conv" + suffix + (rank == 3 ? "new" : ""), "deconv" + suffix}) {
      const ops::OpDef& op = ops::opNamed(name);
      const ops::ConvArgs grouped{.window = window, .weightFormat = ops::WeightFormat::ChannelsFirst, .groups = 2};
      cases.push_back({name, {withAxes({2, 4}, 3, 6, {}), withAxes({4, 2}, 2, 3, {}), r({4})}, grouped.encode(op)});
      const ops::ConvArgs same{window, ops::PaddingMode::Same, true, {}, 1, {}, {Activation::Kind::Swish}};
      cases.push_back({name, {withAxes({1}, 3, 6, {2}), withAxes({}, 2, 3, {2, 2}), r({1, 2})}, same.encode(op)});
    }
    for (const std::string kind : {"max", "avg", "pnorm"}) {
      const std::string name = formatText("{}pool{}{}", kind, suffix, rank == 3 && kind != "pnorm" ? "new" : "");
      const ops::PoolArgs args{.window = window, .channelsLast = rank == 2, .ceilMode = rank == 1, .exponent = 3};
      cases.push_back(
          {name, {rank == 2 ? r({2, 3, 7, 2}) : withAxes({2, 2}, 3, 7, {})}, args.encode(ops::opNamed(name))});
    }
  }
  cases.push_back({"depthwise_conv2d",
                   {r({1, 3, 4, 4}), r({2, 2, 3, 2}), r({6}), r({1, 6, 3, 3})},
                   iArgs({2, 2, 1, 1, 0, 0, 1, 1, 0})});
  return cases;
}

Cases recurrentCases() {
  using enum ops::GateFunction::Kind;
  Cases cases;
  for (const auto& [op, gates] : {std::pair{"rnn_steps", 1}, {"gru_steps", 3}, {"lstm_steps", 4}}) {
    const size_t outputs = gates == 4 ? 3 : 2;
    for (const bool variant : {false, true}) {
      std::vector<NDArray> inputs{r({3, 2, 4 * gates}), r({2, 2 * gates, 2}), r({2, 2 * gates}), ints({3, 2}),
                                  r({2, 2, 2})};
      if (gates == 4) inputs.insert(inputs.end(), {r({2, 2, 2}), r({2, 6})});
      cases.push_back(
          {op, inputs, ops::RecurrentArgs{.variant = variant, .clip = variant ? 0.8 : 0}.encode(), outputs});
    }
    cases.push_back(
        {op, {r({3, 1, 2 * gates}), r({1, 2 * gates, 2})}, ops::RecurrentArgs{.reverse = true}.encode(), outputs});
  }
  cases.push_back(
      {"lstm_steps", {r({3, 2, 8}), r({1, 8, 2})}, ops::RecurrentArgs{.clip = 0.1, .clipsCell = true}.encode(), 3});
  for (const auto kind : {Relu, Affine, LeakyRelu, ThresholdedRelu, ScaledTanh, HardSigmoid, Elu, Softsign, Softplus}) {
    cases.push_back(
        {"rnn_steps", {r({3, 2, 3}), r({1, 3, 3})}, ops::RecurrentArgs{.functions = {{kind, 0.4, 0.7}}}.encode(), 2});
  }
  return cases;
}

void expectPasses(const Graph& graph, const graph::NamedArrays& feed, const Names& sources = {}) {
  const graph::GradCheck::Result result = graph::GradCheck{.maxElements = 24}.run(graph, feed, sources);
  EXPECT_TRUE(result.passed) << toString(result);
  EXPECT_GT(result.elements, 0);
}

void check(const Case& c) {
  TestGraph graph;
  std::vector<ValueId> inputs;
  for (const NDArray& input : c.inputs) {
    const bool isSource = input.dataType() == DataType::FLOAT32 && inputs.size() < c.sources;
    inputs.push_back(input.buffer() == absent().buffer() ? kNoValue
                     : isSource                          ? graph.input(input)
                                                         : graph.addConstant(input));
  }
  for (const ValueId output : graph.addNode(ops::opNamed(c.op), inputs, c.args, Names(c.outputs)))
    graph.addOutput(output);
  expectPasses(graph, graph.feed);
}

TEST(Gradients, MatchCentralDifferencesForEveryOpThatHasOne) {
  // The tests below cover these.
  std::set<std::string_view> covered{"branch", "loop", "scan", "batchnorm_training"};
  for (const Cases& cases :
       {elementwiseCases(), reductionCases(), movementCases(), productCases(), windowCases(), recurrentCases()}) {
    for (const Case& c : cases) {
      SCOPED_TRACE(formatText("{}, case {}", c.op, &c - cases.data()));
      EXPECT_NO_THROW(check(c));
      covered.insert(ops::opNamed(c.op).name);
    }
  }
  for (const ops::OpDef* op : ops::allOps()) EXPECT_EQ(graph::hasGradient(*op), covered.contains(op->name)) << op->name;
}

TEST(Gradients, PassThroughABatchsOwnStatistics) {
  for (const double ceiling : {0.0, 0.75}) {
    TestGraph graph;
    const ops::BatchTrainingArgs args{{.axes = {1}}, 0.9, true, ceiling};
    const std::vector<ValueId> inputs{graph.input({4, 3, 2}), graph.weights({3}), graph.weights({3}), graph.input({3}),
                                      graph.input({3})};
    graph.addOutput(graph.addNode(ops::batchnorm_training::kDef, inputs, args.encode(), Names(5))[0]);
    expectPasses(graph, graph.feed);
  }
}

TEST(Gradients, FollowTheBranchThatIsTaken) {
  for (const bool condition : {false, true}) {
    TestGraph graph;
    const ValueId x = graph.input({3});
    const ValueId y = graph.input({2, 3});
    Graph first;
    first.addOutput(first.add<ops::multiply>({first.capture(x), first.capture(y)}));
    Graph second;
    second.addOutput(second.add<ops::exp>({second.capture(y)}));
    const ValueId flag = graph.input(NDArrayFactory::scalar(condition));
    graph.addOutput(graph.addControl(ops::branch::kDef, {flag}, {}, {first, second}, Names(1))[0]);
    expectPasses(graph, graph.feed);
  }
}

TEST(Gradients, GoBackThroughALoop) {
  for (const int64_t turns : {0, 3}) {
    TestGraph graph;
    const ValueId weights = graph.input({2, 2});
    Graph body;
    const ValueId turn = body.addParameter();
    body.addOutput(body.addParameter());
    const ValueId count = body.addParameter();
    const ValueId state = body.addParameter();
    const ValueId sum = body.addParameter();
    const ValueId next = body.add<ops::tanh>({body.add<ops::matmul>({state, body.capture(weights)})});
    for (const ValueId output : {body.add<ops::add>({count, turn}), next, body.add<ops::add>({sum, state}), next})
      body.addOutput(output);
    const ValueId limit = graph.addConstant(NDArrayFactory::scalar(turns));
    const std::vector<ValueId> results = graph.addControl(
        ops::loop::kDef, {limit, kNoValue, limit, graph.input({2}), graph.weights({2})}, {}, {body}, Names(4));
    for (size_t i = 0; i < (turns > 0 ? 4U : 3U); ++i) graph.addOutput(results[i]);
    expectPasses(graph, graph.feed);
  }
}

TEST(Gradients, GoBackThroughAScan) {
  TestGraph graph;
  const ValueId scale = graph.input({2});
  Graph body;
  const ValueId state = body.addParameter();
  const ValueId next = body.add<ops::sin>({body.add<ops::add>({state, body.addParameter()})});
  body.addOutput(next);
  body.addOutput(body.add<ops::multiply>({next, body.capture(scale)}));
  const ops::ScanArgs args{{{1, true}}, {{-1, false}}};
  for (const ValueId output :
       graph.addControl(ops::scan::kDef, {graph.input({2}), graph.input({2, 4})}, args.encode(), {body}, Names(2))) {
    graph.addOutput(output);
  }
  expectPasses(graph, graph.feed);
}

TEST(Gradients, SumOverUsesAndAreZeroWhereNothingPasses) {
  Graph graph;
  const ValueId x = graph.addVariable(array({2}, {1.5, -3}), "x");
  const ValueId held = graph.addVariable(array({2}, {10, 20}), "held");
  const ValueId whole = graph.add<ops::cast_like>({x, graph.addConstant(ints({0}))});
  const ValueId factor = graph.add<ops::add>({x, graph.add<ops::stop_gradient>({held})});
  graph.add<ops::add>({graph.add<ops::multiply>({x, factor}), graph.add<ops::cast_like>({whole, x})}, {}, "loss");
  const graph::NamedArrays results = Model(graph::withGradients(graph, "loss")).run(graph::NamedArrays());
  EXPECT_ARRAY_EQ(results.at("x-grad"), array({2}, {13, 14}));
  EXPECT_ARRAY_EQ(results.at("held-grad"), array({2}, {0, 0}));
}

TEST(Gradients, NameTheOpThatHasNoneAndLeaveTheGraphAlone) {
  Graph graph;
  const ValueId x = graph.addVariable(r({2, 2}));
  const ValueId loss = graph.add<ops::exp>({graph.add<ops::cholesky>({x}, {}, "factor")});
  EXPECT_FAILS(addGradients(graph, loss, {x}), "node 'factor' (cholesky): this op has no gradient");
  EXPECT_EQ(graph.nodes().size(), 2U);
  EXPECT_FAILS(addGradients(graph, loss, {graph.addConstant(ints({1}), "count")}), "'count' has no gradient");
  EXPECT_FAILS(graph::withGradients(graph, "cost"), "no value named 'cost'");
}

TEST(GradCheck, FindsAGradientThatIsWrong) {
  TestGraph graph;
  const ValueId x = graph.input(positive({3}));
  graph.addOutput(graph.add<ops::multiply>({x, graph.add<ops::stop_gradient>({x})}));
  const graph::GradCheck::Result result = graph::GradCheck().run(graph, graph.feed);
  EXPECT_FALSE(result.passed);
  EXPECT_NEAR(result.difference, 2 * result.gradient, 1e-6);
}

}  // namespace
}  // namespace sd::test
