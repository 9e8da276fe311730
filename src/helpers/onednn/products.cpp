#include "execution/thread_pool.h"
#include "helpers/library/tiled_product.h"
#include "helpers/onednn/bands.h"
#include "ops/declarable/convolution.h"

namespace sd::onednn {
namespace {

using library::Tile;
constexpr size_t kWeights = 1;

// Each tile's weights in its primitive's format: packed once if they are constant, else on each run into the scratch.
class PackedWeights {
 public:
  // For the next tile, whose weights start `offset` bytes into the input.
  void add(BindContext& context, const Primitives& primitives, int64_t offset, const Tensor& view) {
    const size_t tile = blockOfTile_.size();
    const std::string recipe = formatText("{} from {} by {}", primitives[tile].format, offset, view.strides);
    const auto [known, isNew] = blockOfRecipe_.emplace(recipe, blocks_.size());
    blockOfTile_.push_back(known->second);
    if (!isNew) return;
    Block& block = blocks_.emplace_back(Block{tile, offset, scratchBytes_});
    const int64_t bytes = roundUp(primitives[tile].packedBytes, kCacheLineBytes);
    if (!context.isConstant(kWeights)) {
      scratchBytes_ += bytes;
      return;
    }
    block.constant = context.pack(kWeights, recipe, bytes, [&](const NDArray& source, std::byte* packed) {
      if (source.isAligned()) return primitives.pack(tile, source.buffer() + offset, packed);
      const std::vector<std::byte> aligned(source.buffer() + offset, source.buffer() + source.desc().byteRange().end);
      primitives.pack(tile, aligned.data(), packed);
    });
  }

  int64_t scratchBytes() const { return scratchBytes_; }

  void packIntoScratch(const Primitives& primitives, const RunContext& run, int threads) const {
    parallelFor(scratchBytes_ > 0 ? std::ssize(blocks_) : 0, threads, [&](int64_t i, int /*slot*/) {
      primitives.pack(blocks_[i].tile, run.inputs[kWeights] + blocks_[i].offset,
                      run.scratch + blocks_[i].scratchOffset);
    });
  }

  const std::byte* of(size_t tile, const RunContext& run) const {
    const Block& block = blocks_[blockOfTile_[tile]];
    return block.constant ? block.constant.get() : run.scratch + block.scratchOffset;
  }

 private:
  struct Block {
    size_t tile;
    int64_t offset;
    int64_t scratchOffset;
    std::shared_ptr<const std::byte> constant;
  };
  std::vector<Block> blocks_;
  std::vector<size_t> blockOfTile_;
  std::map<std::string, size_t> blockOfRecipe_;
  int64_t scratchBytes_ = 0;
};

constexpr Declined kWrongType{"the type is neither f32 nor bf16"};
bool isServed(DataType type) { return type == DataType::FLOAT32 || type == DataType::BFLOAT16; }

Tensor matrixOf(const library::TiledMatmul::Operand& operand, int64_t rows, int64_t columns) {
  return tensorOf({rows, columns}, {operand.rowStride(), operand.columnStride()},
                  axisOrder(2, operand.transposed ? 'f' : 'c'));
}

// A convolution as a product with one row per output pixel, and no tiles yet.
library::TiledProduct productOf(BindContext& context, const ops::ConvProblem& p) {
  using ops::ConvArgs;
  const int64_t channels = p.groups * p.outChannels;
  const Strides strides = pixelStrides(context.output().shape, p.channelsLast);
  context.requireInput(ConvArgs::kImage, pixelStrides(context.input(ConvArgs::kImage).shape, p.channelsLast));
  context.requireOutput(0, strides);
  const TensorDesc pixels = TensorDesc::dense({context.output().dtype, {p.batch, p.outputPixels(), channels}});
  library::TiledProduct product{
      .batch = {p.batch}, .result = cpu::MatrixStrides(pixels), .activation = p.activation, .flops = p.flops()};
  if (context.call().has(ConvArgs::kBias)) {
    context.requireInput(ConvArgs::kBias, denseStrides(context.input(ConvArgs::kBias).shape));
    product.terms.push_back({cpu::MatrixStrides({pixels, {0, 0, 1}}), ConvArgs::kBias, 1});
  }
  if (context.call().has(ConvArgs::kResidual)) {
    context.requireInput(ConvArgs::kResidual, strides);
    product.terms.push_back({product.result, ConvArgs::kResidual, 1});
  }
  return product;
}

// [groups, outputs, inputs, space] for `outputs` channels of each group; a single group has no axis.
Tensor weightsOf(const ops::ConvProblem& p, int axes, int64_t outputs) {
  TensorDesc view;
  for (int axis = p.groups == 1 ? 1 : 0; axis < 6; ++axis) {
    if (axis >= 3 && axis < 6 - axes) continue;
    view.shape.push_back(axis == 1 ? outputs : p.weights.shape[axis]);
    view.strides.push_back(p.weights.strides[axis]);
  }
  return tensorOf(view.shape, view.strides, view.memoryOrder());
}

}  // namespace

Binding bindMatmul(BindContext& context) {
  const DataType type = context.output().dtype;
  if (!isServed(type)) return kWrongType;
  const library::TiledMatmul p(context);
  const int64_t size = sizeOf(type);
  const bool packs = context.isConstant(kWeights) && !p.y.staged && context.input(kWeights).rank() <= 2;
  Primitives primitives;
  std::vector<Tensor> views;
  for (const Tile& tile : p.tiles) {
    const Request request{.kind = Kind::Matmul,
                          .bf16 = type == DataType::BFLOAT16,
                          .source = matrixOf(p.x, tile.rows, p.k),
                          .weights = views.emplace_back(matrixOf(p.y, p.k, tile.columns)),
                          .result = denseTensor({tile.rows, tile.columns}, axisOrder(2)),
                          .packWeights = packs};
    if (!primitives.add(request)) return primitives.refusal();
  }
  PackedWeights weights;
  for (size_t i = 0; packs && i < views.size(); ++i)
    weights.add(context, primitives, p.yOffset(0, p.tiles[i]) * size, views[i]);
  const auto sum = [=](const RunContext& run, int64_t matrix, size_t i, std::byte* sums, std::byte* work) {
    primitives.run(i, {run.inputs[0] + p.xOffset(matrix, p.tiles[i]) * size, sums, work,
                       packs ? weights.of(i, run) : run.inputs[kWeights] + p.yOffset(matrix, p.tiles[i]) * size});
  };
  return p.kernel("onednn/matmul", context, sum, primitives.scratchBytes());
}

Binding bindConvolution(BindContext& context) {
  constexpr int64_t kTileChannels = 128;
  const DataType type = context.output().dtype;
  if (!isServed(type)) return kWrongType;
  const auto p = ops::ConvProblem::from(context.call());
  if (p.algorithm != ops::ConvAlgorithm::Auto) return Declined{"the call names an algorithm"};
  for (int axis = 0; axis < p.weights.rank(); ++axis) {
    if (p.weights.shape[axis] > 1 && p.weights.strides[axis] <= 0)
      return Declined{"the weights are reversed or broadcast"};
  }
  const int axes = context.output().rank() - 2;
  const int64_t size = sizeOf(type), inChannels = p.groups * p.inChannels, outChannels = p.groups * p.outChannels;
  const std::vector<Band> bands = bandsOf(p.window, axes, inChannels);
  if (bands.empty()) return Declined{"the padding is negative or holds a whole window"};

  library::TiledProduct product = productOf(context, p);
  // Large images have bands enough for the threads; small ones are cut along the channels too.
  const int64_t step =
      p.groups > 1 || bands.size() >= 4 ? outChannels : library::partLength(outChannels, kTileChannels, 64);
  Primitives primitives;
  std::vector<Tensor> views;
  Shape sourceOffsets;
  for (int64_t channel = 0; channel < outChannels; channel += step) {
    const int64_t channels = std::min(step, outChannels - channel);
    for (const Band& band : bands) {
      Request request = band.request;
      request.kind = Kind::Convolution;
      request.bf16 = type == DataType::BFLOAT16;
      request.weights = views.emplace_back(weightsOf(p, axes, channels / p.groups));
      request.result = band.result(channels);
      request.packWeights = true;
      if (!primitives.add(request)) return primitives.refusal();
      product.tiles.push_back({band.firstOutputPixel, elementCount(band.size), channel, channels});
      sourceOffsets.push_back(band.firstInputPixel * inChannels * size);
    }
  }
  PackedWeights weights;
  for (size_t i = 0; i < views.size(); ++i) {
    weights.add(context, primitives, product.tiles[i].column * p.weights.strides[1] * size, views[i]);
  }
  const auto sum = [=, imageBytes = p.inputPixels() * inChannels * size](const RunContext& run, int64_t image, size_t i,
                                                                         std::byte* sums, std::byte* work) {
    primitives.run(i, {run.inputs[0] + image * imageBytes + sourceOffsets[i], sums, work, weights.of(i, run)});
  };
  Kernel kernel = product.kernel("onednn/convolution", context, sum, primitives.scratchBytes(), weights.scratchBytes());
  kernel.run = [=, tiles = std::move(kernel.run), threads = context.threads()](const RunContext& run) {
    weights.packIntoScratch(primitives, run, threads);
    tiles(run);
  };
  return kernel;
}

}  // namespace sd::onednn
