#include "ops/declarable/window_chain.h"
#include "graph/model.h"
#include "ops/declarable/convolution.h"
#include "ops/declarable/pooling.h"
#include "support/kernels.h"

namespace sd::test {
namespace {

using ops::ConvArgs;
using ops::WindowAxis;

// A chain with its inputs, whose middle image is larger than any L2 cache's share.
class Chain {
 public:
  Chain(int64_t batch, int64_t channels, int64_t height)
      : inputs_{random({batch, channels, height, 61})}, result_(inputs_[0]) {}

  static int64_t largeHeight(int64_t channels) { return 2 * cacheSizes().l2 / (4 * 61 * channels) + randomInt(1, 9); }

  Chain& conv(int64_t outputs, const WindowAxis& axis, bool depthwise = false, bool residual = false) {
    const int64_t channels = result_.sizeAt(1);
    const ConvArgs args{.window = {WindowAxis{}, axis, axis},
                        .weightFormat = ops::WeightFormat::ChannelsFirst,
                        .groups = depthwise ? channels : 1,
                        .activation = Activation::clamp(-2, 3)};
    std::vector<NDArray> others{random({outputs, depthwise ? 1 : channels, axis.kernel, axis.kernel}),
                                random({outputs})};
    if (residual) others.push_back(random({result_.sizeAt(0), outputs, result_.sizeAt(2), result_.sizeAt(3)}));
    return add(ops::conv2d::kDef, args.encode(ops::conv2d::kDef), others);
  }

  Chain& maxPool(const WindowAxis& axis, bool ceilMode) {
    const ops::PoolArgs args{.window = {WindowAxis{}, axis, axis}, .ceilMode = ceilMode};
    return add(ops::maxpool2d::kDef, args.encode(ops::maxpool2d::kDef), {});
  }

  // The op has no reference kernel, so a model that holds it alone fails unless the banded kernel serves.
  void expectSameBitsAsItsStages() const {
    graph::Graph graph;
    std::vector<graph::ValueId> ids{graph.addInput("x", {})};
    for (size_t i = 1; i < inputs_.size(); ++i) ids.push_back(graph.addConstant(inputs_[i]));
    graph.addOutput(graph.add<ops::window_chain>(ids, args_.encode(), "y"));
    for (const int threads : {1, 2, 3}) {
      const graph::Model model(graph, {.kernels = {.threads = threads}});
      EXPECT_ARRAY_EQ(model.run({{"x", guarded(inputs_[0])}}).at("y"), result_) << threads << " threads";
    }
  }

 private:
  Chain& add(const ops::OpDef& op, const ops::OpArgs& args, std::vector<NDArray> others) {
    args_.stages.push_back({&op, args, others.size()});
    inputs_.insert(inputs_.end(), others.begin(), others.end());
    others.insert(others.begin(), result_);
    result_ = evaluate(op, others, args);
    return *this;
  }

  std::vector<NDArray> inputs_;
  NDArray result_;
  ops::WindowChainArgs args_;
};

TEST(WindowChain, RunsAnInvertedResidualBandByBand) {
  for (const WindowAxis& axis : {WindowAxis{3, 1, 1, 1, 1}, {3, 2, 1, 0, 1}, {5, 2, 1, 2, 2}, {2, 3}}) {
    Chain(1, 8, Chain::largeHeight(72))
        .conv(72, {})
        .conv(72, axis, true)
        .conv(10, {}, false, true)
        .expectSameBitsAsItsStages();
  }
}

TEST(WindowChain, TakesEachImageOfABatch) {
  Chain(2, 40, Chain::largeHeight(40))
      .conv(40, {3, 1, 1, 1, 1}, true)
      .conv(7, {}, false, true)
      .expectSameBitsAsItsStages();
}

TEST(WindowChain, PoolsAFirstLayer) {
  for (const bool ceilMode : {false, true}) {
    Chain(1, 3, Chain::largeHeight(16)).conv(64, {3, 2, 1, 1, 1}).maxPool({3, 2}, ceilMode).expectSameBitsAsItsStages();
  }
}

TEST(WindowChain, RefusesArgumentsThatNoPassWrote) {
  const NDArray x = random({1, 1, 4, 4});
  EXPECT_FAILS(evaluate(ops::window_chain::kDef, {x}, {.iArgs = {9}}), "names no kind of stage");
  EXPECT_FAILS(evaluate(ops::window_chain::kDef, {x}, {.iArgs = {0, -1, 0, 0}}), "the stages need more");
  EXPECT_FAILS(evaluate(ops::window_chain::kDef, {x}, {.iArgs = {0, 0, INT64_MAX, 0}}), "is missing");
}

}  // namespace
}  // namespace sd::test
