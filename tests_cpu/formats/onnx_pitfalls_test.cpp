// Faults that inference engines are known for, each from a file and on every path.
#include <cmath>

#include "support/kernels.h"
#include "support/onnx_node.h"

namespace sd::test::onnx {
namespace {

using enum DataType;

constexpr float kNan = std::numeric_limits<float>::quiet_NaN();
constexpr float kInfinity = std::numeric_limits<float>::infinity();

NDArray row(std::initializer_list<float> values) { return array({1, 1, std::ssize(values)}, values); }
NDArray integers(std::initializer_list<int64_t> values) { return NDArrayFactory::vector(values); }
NDArray filled(const Shape& shape, double value, DataType type = FLOAT32) {
  return NDArray::allocate({type, shape}).assign(value);
}
NDArray counting(const Shape& shape, double first = 0) { return filled(shape, 0).linspace(first); }

TEST(Pitfalls, NoWindowStartsPastTheInputAndPaddingNeverWins) {
  ModelWriter::Strings window{intsAttribute("kernel_shape", {2}), intsAttribute("strides", {2}),
                              intsAttribute("pads", {1, 1}), intAttribute("ceil_mode", 1)};
  for (const int64_t channels : {1, 17}) {
    const auto image = [&](std::initializer_list<float> values) {
      return row(values).broadcastTo({2, channels, std::ssize(values)}).dup();
    };
    EXPECT_TRUE((OneNode{"MaxPool", {image({1, 2, 3, 4, 5})}, window}.gives({image({1, 3, 5})})));
    EXPECT_TRUE((OneNode{"MaxPool", {image({-1, -2, -3, -4, -5})}, window}.gives({image({-1, -2, -4})})));
    EXPECT_TRUE((OneNode{"AveragePool", {image({1, 2, 3, 4, 5})}, window}.gives({image({1, 2.5, 4.5})})));
  }
  window.push_back(intAttribute("count_include_pad", 1));
  EXPECT_TRUE((OneNode{"AveragePool", {row({1, 2, 3, 4, 5})}, window}.gives({row({0.5, 2.5, 4.5})})));
}

TEST(Pitfalls, SamePaddingCoversTheDilatedKernelAndIsNeverNegative) {
  const auto conv = [](std::string_view mode, std::string_view attribute, int64_t value) {
    return OneNode{"Conv",
                   {counting({1, 1, 6}, 1), row({1, 10})},
                   {stringAttribute("auto_pad", mode), intsAttribute(attribute, {value})}};
  };
  EXPECT_TRUE(conv("SAME_UPPER", "dilations", 3).gives({row({30, 41, 52, 63, 4, 5})}));
  EXPECT_TRUE(conv("SAME_LOWER", "dilations", 3).gives({row({20, 30, 41, 52, 63, 4})}));
  EXPECT_TRUE(conv("SAME_UPPER", "strides", 6).gives({row({21})}));
}

TEST(Pitfalls, ResizeFindsTiesExactly) {
  const auto nearest = [](int64_t from, int64_t to, std::string_view rounding) {
    return OneNode{"Resize",
                   {counting({1, 1, from}), absent(), absent(), integers({1, 1, to})},
                   {stringAttribute("nearest_mode", rounding)}};
  };
  EXPECT_TRUE(nearest(14, 9, "round_prefer_ceil").gives({row({0, 2, 3, 5, 7, 8, 10, 11, 13})}));
  for (const auto& [from, to] : {std::pair<int64_t, int64_t>{14, 9}, {20, 6}, {2, 49}, {22, 23}, {6, 1}}) {
    NDArray up = filled({1, 1, to}, 0);
    NDArray down = up.dup();
    for (int64_t i = 0; i < to; ++i) {
      up.p(i, (2 * i + 1) * from / (2 * to));
      down.p(i, ((2 * i + 1) * from - 1) / (2 * to));
    }
    EXPECT_TRUE(nearest(from, to, "round_prefer_ceil").gives({up}));
    EXPECT_TRUE(nearest(from, to, "round_prefer_floor").gives({down}));
  }
  EXPECT_TRUE(nearest(2, 4, "ceil").gives({row({0, 1, 1, 1})}));
  EXPECT_TRUE(nearest(2, 4, "floor").gives({row({0, 0, 0, 1})}));
}

TEST(Pitfalls, ResizeCoordinatesHoldOnAnyAxis) {
  for (const auto& [mode, expected] : {std::pair{"half_pixel", row({10, 14, 20, 32, 40})},
                                       {"align_corners", row({10, 15, 20, 30, 40})},
                                       {"asymmetric", row({10, 16, 24, 36, 40})}}) {
    const ModelWriter::Strings attributes{stringAttribute("mode", "linear"),
                                          stringAttribute("coordinate_transformation_mode", mode)};
    EXPECT_TRUE((OneNode{"Resize", {row({10, 20, 40}), absent(), absent(), integers({1, 1, 5})}, attributes}.gives(
        {expected}, 1e-6)));
    const auto column = [](const NDArray& x) {
      return x.reshape({x.lengthOf(), 1}).broadcastTo({x.lengthOf(), 19}).dup();
    };
    EXPECT_TRUE(
        (OneNode{"Resize", {column(row({10, 20, 40})), absent(), absent(), integers({5, 19})}, attributes}.gives(
            {column(expected)}, 1e-6)));
  }
}

TEST(Pitfalls, IntegerSumsAreExact) {
  for (const int64_t depth : {64, 1001}) {
    const auto sum = static_cast<double>(depth * 255 * 127);
    EXPECT_TRUE((OneNode{"MatMulInteger", {filled({3, depth}, 255, UINT8), filled({depth, 17}, 127, INT8)}}.gives(
        {filled({3, 17}, sum, INT32)})));
    EXPECT_TRUE((OneNode{"ConvInteger", {filled({1, depth, 2}, 255, UINT8), filled({3, depth, 1}, 127, INT8)}}.gives(
        {filled({1, 3, 2}, sum, INT32)})));
  }
}

TEST(Pitfalls, QuantizingRoundsTiesToEvenAndClampsFirst) {
  for (const int64_t rows : {1, 11}) {
    const auto repeated = [&](std::initializer_list<float> values, DataType type) {
      return array({7}, values).broadcastTo({rows, 7}).cast(type).dup();
    };
    const NDArray x = repeated({0.5, 1.5, 2.5, -2.5, -300, 3e9, -kInfinity}, FLOAT32);
    const auto quantized = [&](DataType type, double zero) {
      return OneNode{"QuantizeLinear", {x, filled({}, 1), filled({}, zero, type)}};
    };
    EXPECT_TRUE(quantized(INT8, 0).gives({repeated({0, 2, 2, -2, -128, 127, -128}, INT8)}));
    EXPECT_TRUE(quantized(UINT8, 3).gives({repeated({3, 5, 5, 1, 0, 255, 0}, UINT8)}));
    EXPECT_TRUE(quantized(INT16, 0).gives({repeated({0, 2, 2, -2, -300, 32767, -32768}, INT16)}));
  }
}

TEST(Pitfalls, DynamicQuantizingSeesTheWholeBatch) {
  EXPECT_TRUE(
      (OneNode{"DynamicQuantizeLinear", {array({1, 2}, {0.25, 1})}}.gives({array<uint8_t>({1, 2}, {64, 255})})));
  EXPECT_TRUE((OneNode{"DynamicQuantizeLinear", {array({2, 2}, {0.25, 1, 0, 255})}}.gives(
      {array<uint8_t>({2, 2}, {0, 1, 0, 255})})));
}

TEST(Pitfalls, EmptyProductsAndDetections) {
  for (const DataType type : {FLOAT32, DOUBLE, INT32}) {
    EXPECT_TRUE((OneNode{"MatMul", {random({0, 4}, type), random({4, 3}, type)}}.gives({random({0, 3}, type)})));
    EXPECT_TRUE((OneNode{"MatMul", {random({2, 0}, type), random({0, 3}, type)}}.gives({filled({2, 3}, 0, type)})));
  }
  EXPECT_TRUE((OneNode{"Einsum", {random({2, 0}), random({0, 3})}, {stringAttribute("equation", "ij,jk")}}.gives(
      {filled({2, 3}, 0)})));
  for (const int64_t count : {0, 5}) {
    const std::vector inputs{random({1, count, 4}), random({1, 2, count}), integers({9}), filled({}, 0.5),
                             filled({}, 2)};
    EXPECT_TRUE((OneNode{"NonMaxSuppression", inputs}.gives({random({0, 3}, INT64)})));
  }
  EXPECT_TRUE(
      (OneNode{"RoiAlign", {random({1, 2, 3, 3}), random({0, 4}), integers({})}}.gives({random({0, 2, 1, 1})})));
  EXPECT_TRUE((OneNode{"TopK", {random({2, 0}), integers({0})}}.gives({random({2, 0}), random({2, 0}, INT64)})));
}

TEST(Pitfalls, EmptyReductionsGiveTheNeutralValue) {
  for (const auto& [op, value] : {std::pair{"ReduceSum", 0.0F},
                                  {"ReduceProd", 1.0F},
                                  {"ReduceMax", -kInfinity},
                                  {"ReduceMin", kInfinity},
                                  {"ReduceLogSumExp", -kInfinity}}) {
    EXPECT_TRUE((OneNode{op, {random({0, 4}), integers({0})}}.gives({filled({1, 4}, value)})));
  }
}

TEST(Pitfalls, AnAttentionMaskIsNotALength) {
  const NDArray query = filled({1, 1, 1}, 1);
  const NDArray keys = counting({1, 4, 1});
  const NDArray values = array({1, 4, 1}, {10, 20, 30, 40});
  const NDArray flags = array({1, 4}, {0, 1, 0, 1});
  for (const NDArray& mask : {flags.cast(BOOL), array({1, 4}, {-kInfinity, 0, -1e4, 0})}) {
    EXPECT_TRUE((OneNode{
        "Attention", {query, keys, values, mask}, {intAttribute("q_num_heads", 1), intAttribute("kv_num_heads", 1)}, 23}
                     .gives({row({37.61594})}, 1e-6)));
  }
  EXPECT_TRUE((OneNode{"com.microsoft.MultiHeadAttention",
                       {query, keys, values, absent(), flags.cast(INT32)},
                       {intAttribute("num_heads", 1)}}
                   .gives({row({37.61594})}, 1e-6)));
}

TEST(Pitfalls, StatisticsNeitherOverflowNorCancel) {
  const NDArray standard = row({-1.341635, -0.447212, 0.447212, 1.341635});
  for (const auto& [x, tolerance] :
       {std::pair{row({-600, -200, 200, 600}).cast(HALF), 1e-3}, {counting({1, 1, 4}, 30000), 1e-6}}) {
    const DataType type = x.dataType();
    const std::vector expected{standard.cast(type)};
    const std::vector perChannel{x, filled({1}, 1, type), filled({1}, 0, type)};
    EXPECT_TRUE((OneNode{"LayerNormalization", {x, filled({4}, 1, type)}}.gives(expected, tolerance)));
    EXPECT_TRUE((OneNode{"InstanceNormalization", perChannel}.gives(expected, tolerance)));
    EXPECT_TRUE(
        (OneNode{"GroupNormalization", perChannel, {intAttribute("num_groups", 1)}}.gives(expected, tolerance)));
    EXPECT_TRUE((OneNode{"MeanVarianceNormalization", {x}, {intsAttribute("axes", {2})}}.gives(
        expected, std::max(tolerance, 1e-5))));
  }
  const NDArray large = filled({1, 40}, 60000, HALF);
  EXPECT_TRUE((OneNode{"RMSNormalization", {large, filled({40}, 1, HALF)}, {}, 23}.gives({filled({1, 40}, 1, HALF)})));
  EXPECT_TRUE((OneNode{"ReduceMean", {large}}.gives({filled({1, 1}, 60000, HALF)})));
  EXPECT_TRUE((OneNode{"Mean", {large, large}}.gives({large})));
}

TEST(Pitfalls, NanPassesOnFromAnyPosition) {
  for (const int64_t position : {0, 1, 16}) {
    NDArray x = counting({1, 1, 17});
    x.p(position, kNan);
    for (const char* op : {"ReduceMax", "ReduceMin", "GlobalMaxPool", "ReduceLogSumExp"})
      EXPECT_TRUE((OneNode{op, {x}}.gives({row({kNan})})));
    EXPECT_TRUE((OneNode{"MaxPool", {x}, {intsAttribute("kernel_shape", {17})}}.gives({row({kNan})})));
    EXPECT_TRUE((OneNode{"TopK", {x, integers({1})}}.gives({row({kNan})})));
    EXPECT_TRUE((OneNode{"Relu", {x}}.gives({x})));
    EXPECT_TRUE((OneNode{"ThresholdedRelu", {x}, {floatAttribute("alpha", 0)}}.gives({x})));
  }
  EXPECT_TRUE((OneNode{"Relu", {row({kNan, -1, 2})}}.gives({row({kNan, 0, 2})})));
}

TEST(Pitfalls, NegativeStepsAxesAndIndices) {
  const auto slice = [](int64_t start, int64_t end, int64_t step) {
    return OneNode{"Slice", {counting({6}), integers({start}), integers({end}), integers({-1}), integers({step})}};
  };
  EXPECT_TRUE(slice(-1, INT64_MIN, -2).gives({array({3}, {5, 3, 1})}));
  EXPECT_TRUE(slice(4, 0, -1).gives({array({4}, {4, 3, 2, 1})}));
  EXPECT_TRUE(slice(4, -1, -1).gives({random({0})}));
  const ModelWriter::Strings last{intAttribute("axis", -1)};
  EXPECT_TRUE((OneNode{"Gather", {counting({2, 5}), filled({}, -2, INT64)}, last}.gives({array({2}, {3, 8})})));
  EXPECT_TRUE(
      (OneNode{"GatherElements", {counting({2, 5}), filled({2, 1}, -2, INT64)}, last}.gives({array({2, 1}, {3, 8})})));
  EXPECT_TRUE((OneNode{"Unsqueeze", {counting({2, 3}), integers({-1, 0})}}.gives({counting({1, 2, 3, 1})})));
  for (const char* op : {"Gather", "GatherElements", "GatherND"}) {
    for (const int64_t index : {int64_t{-6}, int64_t{5}, INT64_MIN}) {
      const OneNode node{op, {counting({5}), integers({index})}};
      EXPECT_FAILS(node.run(), "node_y0");
      EXPECT_FAILS(node.run(), "out of range");
    }
  }
}

TEST(Pitfalls, PrecisionIsNotLoweredUnasked) {
  for (const int64_t size : {1, 70}) {
    const NDArray ones = filled({size, 64, 1}, 1);
    EXPECT_TRUE((OneNode{"MatMul", {filled({size, 64}, 1 + 0x1p-12), filled({64, size}, 1)}}.gives(
        {filled({size, size}, 64.015625)})));
    EXPECT_TRUE(
        (OneNode{"Conv", {filled({1, 64, size}, 1 + 0x1p-12), ones}}.gives({filled({1, size, size}, 64.015625)})));
  }
}

TEST(Pitfalls, RepeatedIndicesAddUpOnAnyThreads) {
  const ModelWriter::Strings add{stringAttribute("reduction", "add")};
  for (const auto& [op, shape] : {std::pair{"ScatterND", Shape{100000, 1}}, {"ScatterElements", Shape{100000}}}) {
    EXPECT_TRUE((OneNode{op, {filled({2}, 0), filled(shape, 0, INT64), filled({100000}, 1)}, add}.gives(
        {array({2}, {100000, 0})})));
  }
}

}  // namespace
}  // namespace sd::test::onnx
