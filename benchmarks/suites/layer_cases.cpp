// Matrix products, convolutions and pools.
#include "benchmarks/libraries/cases.h"
#include "harness.h"
#include "ops/declarable/convolution.h"
#include "ops/declarable/pooling.h"
#include "ops/declarable/registry.h"

namespace sd::bench {
namespace {

using enum DataType;

void addProducts(Suite suite) {
  for (const DataType type : {FLOAT32, DOUBLE, HALF, BFLOAT16, INT32}) {
    for (const int64_t n : suite == Suite::Light ? Shape{256} : Shape{4, 16, 64, 256, 1024, 4096}) {
      addCall(formatText("gemm/square/{}/{}", type, n * n), [=] {
        return Call{"matmul", {random({n, n}, type, -4, 4), random({n, n}, type, -4, 4)}, {}, 'c', 2.0 * n * n * n};
      });
    }
  }
  for (const auto& [section, group] : {std::pair{"large", "orders"}, {"shapes", "irregular"}}) {
    for (const Case& item : casesOf(section)) {
      const auto& p = std::get<Product>(item.work);
      addCall(formatText("gemm/{}/{}x{}x{}/{}", group, p.m, p.k, p.n, p.orders),
              [item, order = p.orders[2]] { return Call{"matmul", inputsOf(item), {}, order, item.flops}; });
    }
  }
}

struct Image {
  int64_t batch, channels, side;

  NDArray make(bool channelsLast, DataType type = FLOAT32) const {
    return random(channelsLast ? Shape{batch, side, side, channels} : Shape{batch, channels, side, side}, type);
  }
  std::string name(bool channelsLast) const {
    return formatText("{}/{}x{}x{}x{}", channelsLast ? "nhwc" : "nchw", batch, channels, side, side);
  }
};

std::vector<Image> imagesOf(Suite suite) {
  if (suite == Suite::Light) return {{8, 3, 64}, {1, 64, 56}};
  return {{1, 1, 4}, {1, 16, 16}, {8, 3, 64}, {1, 512, 13}, {1, 64, 56}, {1, 64, 112}, {4, 64, 256}};
}

ops::Window squareWindow(int64_t kernel, int64_t stride) { return {{{}, {kernel, stride}, {kernel, stride}}}; }

// Eager calls, which pack their weights each time.
void addConvolutions(const Image& image, bool channelsLast) {
  struct Layer {
    int64_t kernel, stride;
    bool depthwise;
  };
  for (const Layer layer : {Layer{1, 1, false}, {3, 1, false}, {3, 2, false}, {3, 1, true}}) {
    const auto make = [=] {
      const ops::ConvArgs args{squareWindow(layer.kernel, layer.stride), ops::PaddingMode::Same, channelsLast,
                               ops::WeightFormat::ChannelsFirst, layer.depthwise ? image.channels : 1};
      const NDArray weights = random({image.channels, image.channels / args.groups, layer.kernel, layer.kernel});
      const int64_t side = ceilDiv(image.side, layer.stride);
      return Call{"conv2d",
                  {image.make(channelsLast), weights, random({image.channels})},
                  args.encode(ops::conv2d::kDef),
                  0,
                  2.0 * image.batch * side * side * weights.lengthOf()};
    };
    addCall(formatText("conv/{}/k{}s{}/{}", layer.depthwise ? "depthwise" : "dense", layer.kernel, layer.stride,
                       image.name(channelsLast)),
            make);
  }
}

void addPools(const Image& image, bool channelsLast) {
  struct Pool {
    const char* name;
    const char* op;
    int64_t kernel, stride;
    DataType type = FLOAT32;
    int64_t exponent = 2;
  };
  for (const Pool& pool : {Pool{"max", "maxpool2d", 5, 1},
                           {"max", "maxpool2d", 3, 2},
                           {"max", "maxpool2d", 2, 2},
                           {"max", "maxpool2d", 13, 1},
                           {"max", "maxpool2d", 3, 2, HALF},
                           {"max", "maxpool2d", 3, 2, DOUBLE},
                           {"max", "maxpool2d", 3, 2, UINT8},
                           {"average", "avgpool2d", 3, 1},
                           {"average", "avgpool2d", 2, 2, BFLOAT16},
                           {"norm2", "pnormpool2d", 3, 2},
                           {"norm3", "pnormpool2d", 3, 2, FLOAT32, 3}}) {
    const auto make = [=] {
      const ops::PoolArgs args{.window = squareWindow(pool.kernel, pool.stride),
                               .padding = ops::PaddingMode::Same,
                               .channelsLast = channelsLast,
                               .exponent = pool.exponent};
      return Call{pool.op, {image.make(channelsLast, pool.type)}, args.encode(ops::opNamed(pool.op))};
    };
    addCall(
        formatText("pool/{}/k{}s{}/{}/{}", pool.name, pool.kernel, pool.stride, pool.type, image.name(channelsLast)),
        make);
  }
}

}  // namespace

void addLayerCases(Suite suite) {
  addProducts(suite);
  for (const auto add : {addConvolutions, addPools}) {
    for (const Image& image : imagesOf(suite)) {
      for (const bool channelsLast : {false, true}) add(image, channelsLast);
    }
  }
}

}  // namespace sd::bench
