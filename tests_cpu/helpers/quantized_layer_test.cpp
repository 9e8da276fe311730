#include "ops/declarable/quantized_layer.h"

#include <cmath>

#include "ops/declarable/matmul.h"
#include "support/kernels.h"

namespace sd::test {
namespace {

using enum DataType;
using enum ops::LayerArgs::Input;
using ops::LayerArgs;
using ops::quantized_layer;

// Over the type's whole range.
NDArray bytes(const Shape& shape, DataType type) {
  return type == UINT8 ? random(shape, type, 0, 2.56) : random(shape, type, -1.28, 1.28);
}
// With powers of two, no product is rounded, so the kernels' levels must be the reference's, ties included.
NDArray powersOfTwo(const Shape& shape, int lowest) {
  NDArray scales = NDArray::allocate({FLOAT32, shape});
  for (int64_t i = 0; i < scales.lengthOf(); ++i)
    scales.p(i, std::ldexp(1.0, lowest + static_cast<int>(randomInt(0, 1))));
  return scales;
}

struct Layer {
  std::vector<NDArray> inputs = std::vector(kInputCount, absent());
  LayerArgs args;

  Shape resultShape() const { return evaluate(quantized_layer::kDef, inputs, args.encode()).shape(); }
  void check(std::string_view kernel, double tolerance = 0) const {
    expectKernelsMatchReference(quantized_layer::kDef, inputs, args.encode(), tolerance, kernel);
  }
};

struct Conv {
  int64_t batch, groups, in, out, size, kernel, stride, padding, dilation = 1;

  Layer layer(DataType x, DataType weights) const {
    const ops::WindowAxis axis{kernel, stride, dilation, padding, padding};
    const ops::ConvArgs conv{
        .window = {{{}, axis, axis}}, .weightFormat = ops::WeightFormat::ChannelsFirst, .groups = groups};
    Layer result{.args = {&ops::conv2d::kDef, conv.encode(ops::conv2d::kDef)}};
    const auto draw = [](const Shape& shape, DataType type) {
      return isFloating(type) ? random(shape, type) : bytes(shape, type);
    };
    result.inputs[kX] = draw({batch, groups * in, size, size + 1}, x);
    result.inputs[kWeights] = draw({groups * out, in, kernel, kernel}, weights);
    return result;
  }
};

constexpr Conv kDenseCases[] = {{1, 1, 3, 16, 9, 3, 2, 1},  {2, 1, 8, 70, 5, 1, 1, 0},   {1, 1, 20, 33, 6, 3, 1, 1},
                                {2, 1, 12, 5, 7, 1, 2, 0},  {1, 3, 5, 7, 6, 3, 1, 2, 2}, {2, 1, 1, 9, 6, 5, 1, 0},
                                {1, 2, 4, 17, 17, 2, 1, 0}, {1, 1, 4, 3, 3, 1, 1, 2}};
constexpr Conv kDepthwiseCases[] = {{1, 70, 1, 1, 7, 3, 1, 1},
                                    {2, 24, 1, 1, 8, 3, 2, 1},
                                    {1, 5, 1, 1, 19, 5, 1, 2},
                                    {1, 17, 1, 1, 6, 3, 1, 2, 2},
                                    {2, 3, 1, 1, 4, 1, 1, 0}};

TEST(QuantizedLayer, ScalesAddsAndQuantizes) {
  Layer layer{.args = {&ops::matmul::kDef, {}, UINT8}};
  layer.inputs[kX] = array<uint8_t>({1, 2}, {13, 7});
  layer.inputs[kWeights] = array<int8_t>({2, 2}, {1, 100, 2, -100});
  layer.inputs[kBias] = array({2}, {0.5, 0});
  layer.inputs[kXZero] = array<uint8_t>({}, {10});
  layer.inputs[kWScale] = array({2}, {2, 1});
  layer.inputs[kYScale] = array({}, {0.5});
  layer.inputs[kYZero] = array<uint8_t>({}, {20});
  // (3 - 6) 2 + 0.5 is -11 steps; 600 saturates.
  EXPECT_ARRAY_EQ(evaluate(quantized_layer::kDef, layer.inputs, layer.args.encode()), array<uint8_t>({1, 2}, {9, 255}));
  layer.inputs[kWScale] = array({3}, {1, 1, 1});
  EXPECT_FAILS(layer.resultShape(), "the scale of the weights must be one value or a vector of 2");
  layer.inputs[kX] = random({1, 2});
  EXPECT_FAILS(layer.resultShape(), "each row is quantized on its own");
  layer.args.op = &ops::deconv2d::kDef;
  EXPECT_FAILS(layer.resultShape(), "neither matmul nor a forward convolution");
}

TEST(QuantizedLayer, SumsAreExactForAllSignsAndZeroPoints) {
  int turn = 0;
  for (const std::span<const Conv> cases :
       {std::span<const Conv>(kDenseCases), std::span<const Conv>(kDepthwiseCases)}) {
    for (const Conv& conv : cases) {
      for (int form = 0; form < 2; ++form, ++turn) {
        const DataType x = turn / 2 % 2 == form ? UINT8 : INT8;
        const DataType weights = turn % 3 == 1 ? UINT8 : INT8;
        Layer layer = conv.layer(x, weights);
        layer.args.type = INT32;
        layer.inputs[kXZero] = bytes({}, x);
        if (turn % 5 < 2) layer.inputs[kWZero] = bytes({turn % 5 == 0 ? 1 : conv.groups * conv.out}, weights);
        if (form == 1) layer.inputs[kBias] = random({conv.groups * conv.out}, INT32);
        layer.check(conv.in * conv.out == 1 ? "cpu/int8-depthwise" : "cpu/int8-layer");
      }
    }
  }
}

TEST(QuantizedLayer, TheLargestProductsDoNotSaturate) {
  Layer layer{.args = {&ops::matmul::kDef, {}, INT32}};
  layer.inputs[kX] = NDArray::allocate({UINT8, {7, 1001}}).assign(NDArrayFactory::scalar(uint8_t{255}));
  layer.inputs[kWeights] = NDArray::allocate({INT8, {1001, 19}}).assign(NDArrayFactory::scalar(int8_t{-128}));
  EXPECT_EQ(evaluate(quantized_layer::kDef, layer.inputs, layer.args.encode()).e<int64_t>(5), -255 * 128 * 1001);
  layer.check("cpu/int8-layer");
}

TEST(QuantizedLayer, RequantizesWithStepsAddendsAndClamps) {
  int turn = 0;
  for (const Conv& conv :
       {kDenseCases[0], kDenseCases[1], kDenseCases[2], kDenseCases[4], kDepthwiseCases[0], kDepthwiseCases[1]}) {
    const DataType type = ++turn % 2 == 0 ? UINT8 : INT8;
    const int64_t columns = conv.groups * conv.out;
    Layer layer = conv.layer(type, INT8);
    const Shape shape = layer.resultShape();
    layer.args.type = type;
    layer.inputs[kXScale] = powersOfTwo({}, -4);
    layer.inputs[kXZero] = bytes({}, type);
    layer.inputs[kWScale] = powersOfTwo({columns}, -7);
    layer.inputs[kBias] = powersOfTwo({columns}, 1);
    layer.inputs[kYScale] = powersOfTwo({turn % 3 == 0 ? columns : 1}, -1);
    layer.inputs[kYZero] = bytes({}, type);
    layer.check("cpu/int8");
    layer.inputs[kAddend] = bytes(shape, type);
    layer.inputs[kAddendScale] = powersOfTwo({turn % 3 == 1 ? columns : 1}, -2);
    layer.inputs[kAddendZero] = bytes({}, type);
    if (turn % 4 != 0) layer.inputs[kStep] = powersOfTwo({}, -1);
    if (turn % 4 != 0) layer.inputs[kStepZero] = bytes({}, type);
    if (turn > 3) layer.args.setActivation(Activation::clamp(-3, 20));
    layer.check("cpu/int8");
  }
}

TEST(QuantizedLayer, QuantizesEachRowOnItsOwn) {
  for (const auto [rows, depth, columns] : {std::array<int64_t, 3>{1, 70, 65}, {13, 131, 16}, {60, 3, 7}}) {
    Layer layer{.args = {&ops::matmul::kDef, ops::MatmulArgs{.transposeY = rows > 1, .beta = 1}.encode()}};
    layer.args.setActivation({Activation::Kind::Gelu});
    layer.inputs[kX] = random({2, rows, depth}, FLOAT32, -1, 3);
    layer.inputs[kX].slice(1, 0, 1).slice(0, 0, 1).assign(NDArrayFactory::scalar(0.0F));
    layer.inputs[kWeights] = bytes(rows > 1 ? Shape{columns, depth} : Shape{depth, columns}, INT8);
    layer.inputs[kWScale] = random({columns}, FLOAT32, 0.001, 0.002);
    layer.inputs[kAddend] = random({2, rows, columns});
    layer.check("cpu/int8-layer", 1e-5);
    layer.inputs[kX].p(depth, NAN);
    layer.check("cpu/int8-layer", 1e-5);
  }
}

TEST(QuantizedLayer, MultipliesInBf16AndSumsInF32) {
  int turn = 0;
  for (const Conv& conv : kDenseCases) {
    const DataType weights[] = {FLOAT32, BFLOAT16, HALF};
    ++turn;
    Layer layer = conv.layer(turn % 2 == 0 ? FLOAT32 : BFLOAT16, weights[turn % 3]);
    layer.inputs[kBias] = random({conv.groups * conv.out});
    layer.check("cpu/bf16-layer", 1e-5);
    layer.inputs[kAddend] = random(layer.resultShape(), turn % 4 < 2 ? FLOAT32 : BFLOAT16);
    layer.inputs[kX] = layer.inputs[kX].cast(turn % 2 == 1 ? FLOAT32 : BFLOAT16);
    layer.args.setActivation(turn % 2 == 0 ? Activation::relu() : Activation{Activation::Kind::Swish});
    layer.args.type = BFLOAT16;
    // One step of the result.
    layer.check("cpu/bf16-layer", 1.0 / 128);
  }
}

// Small whole numbers stay exact in bf16 through the transforms, so this holds Winograd to the reference's very sums.
TEST(QuantizedLayer, WinogradInBf16MatchesTheDirectSums) {
  for (const Conv& conv : {Conv{2, 1, 33, 70, 7, 3, 1, 1}, Conv{1, 1, 32, 32, 18, 3, 1, 0}}) {
    Layer layer = conv.layer(conv.batch == 1 ? BFLOAT16 : FLOAT32, FLOAT32);
    for (NDArray* factor : {&layer.inputs[kX], &layer.inputs[kWeights]}) {
      *factor = random(factor->shape(), INT32, -0.08, 0.08).cast(factor->dataType());
    }
    layer.inputs[kBias] = random({conv.out});
    layer.inputs[kAddend] = random(layer.resultShape());
    layer.args.setActivation(Activation::relu());
    layer.check("cpu/bf16-winograd", 1e-4);
  }
}

}  // namespace
}  // namespace sd::test
