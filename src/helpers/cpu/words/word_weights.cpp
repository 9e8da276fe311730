#include "helpers/cpu/words/word_weights.h"

#include <cmath>
#include <cstring>
#include <limits>

#include "array/half.h"
#include "execution/thread_pool.h"

namespace sd::cpu {
namespace {

using blas::Panels;
constexpr int64_t kPadding = std::numeric_limits<int64_t>::min();
constexpr size_t kWeights = ops::LayerArgs::kWeights;

template <typename T>
T elementAt(const void* source, int64_t index) {
  T value;
  std::memcpy(&value, static_cast<const T*>(source) + index, sizeof(T));
  return value;
}

uint16_t roundedHalf(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  return (std::isnan(value) ? bits | 0x400000 : bits + 0x7fff + ((bits >> 16) & 1)) >> 16;
}

// Where a column's weight lies for a row of the window, counted through its depth and height, and a tap along it.
int64_t tapOffset(const ops::LayerProblem& problem, int64_t row, int64_t tap) {
  const Strides& strides = problem.weights.strides;
  const int64_t height = problem.window[1].kernel;
  return row / height * strides[3] + row % height * strides[4] + tap * strides[5];
}

// Fills a panel with read(column, depth), and with zeros for the depths that are padding.
template <typename Read>
void fillPanel(const Panels<uint32_t>& panels, int64_t panel, const std::vector<int64_t>& depths, void* packed,
               const Read& read) {
  using T = decltype(read(0, 0));
  constexpr int64_t kWordDepth = words::kWordBytes / sizeof(T);
  const blas::Range columns = panels.columns(panel);
  const int64_t stride = panels.strideOf(columns);
  auto* sums = static_cast<int32_t*>(packed) + panels.blockOffset(panel, 0);
  std::memset(sums, 0, panels.depth() * stride * words::kWordBytes);
  for (int64_t d = 0; d < std::ssize(depths); ++d) {
    if (depths[d] == kPadding) continue;
    auto* to = reinterpret_cast<std::byte*>(sums + (1 + d / kWordDepth) * stride) + d % kWordDepth * sizeof(T);
    for (int64_t i = 0; i < columns.size(); ++i) {
      const T value = read(columns.begin + i, d);
      std::memcpy(to + i * words::kWordBytes, &value, sizeof(T));
      if constexpr (sizeof(T) == 1) sums[i] = static_cast<int32_t>(static_cast<uint32_t>(sums[i]) + value);
    }
  }
}

int8_t signedWeight(const void* source, int64_t index, DataType type) {
  return static_cast<int8_t>(elementAt<uint8_t>(source, index) ^ (type == DataType::UINT8 ? 0x80 : 0));
}

float floatAt(const void* source, int64_t index, DataType type) {
  if (type == DataType::FLOAT32) return elementAt<float>(source, index);
  return type == DataType::HALF ? static_cast<float>(elementAt<float16>(source, index))
                                : elementAt<bfloat16>(source, index);
}

using Columns = std::array<float, words::kMostPanelColumns>;

// G g along one axis: three rows of a 4x4 grid, `step` apart, become four.
void widenToFour(Columns* g, int step) {
  for (size_t i = 0; i < g->size(); ++i) {
    const float ends = (g[0][i] + g[2 * step][i]) / 2;
    const float middle = g[step][i] / 2;
    g[3 * step][i] = g[2 * step][i];
    g[step][i] = ends + middle;
    g[2 * step][i] = ends - middle;
  }
}

void fillWinogradPanel(const ops::LayerProblem& problem, const Panels<uint32_t>& panels, int64_t panel,
                       const void* source, void* packed) {
  const Strides& strides = problem.weights.strides;
  const blas::Range columns = panels.columns(panel);
  const int64_t stride = panels.strideOf(columns);
  const int64_t words = ceilDiv(problem.inChannels, 2);
  auto* rows = static_cast<uint32_t*>(packed) + panels.blockOffset(panel, 0);
  std::fill_n(rows, stride, 0);
  for (int64_t word = 0; word < words; ++word) {
    Columns points[2][16] = {};
    for (int64_t half = 0; half < 2 && 2 * word + half < problem.inChannels; ++half) {
      for (int64_t i = 0; i < columns.size(); ++i) {
        const int64_t first = (columns.begin + i) * strides[1] + (2 * word + half) * strides[2];
        for (int64_t tap = 0; tap < 9; ++tap) {
          points[half][tap / 3 * 4 + tap % 3][i] =
              floatAt(source, first + tap / 3 * strides[4] + tap % 3 * strides[5], problem.weights.dtype);
        }
      }
      for (int64_t i = 0; i < 3; ++i) widenToFour(points[half] + 4 * i, 1);
      for (int64_t i = 0; i < 4; ++i) widenToFour(points[half] + i, 4);
    }
    for (int64_t point = 0; point < 16; ++point) {
      std::array<uint32_t, words::kMostPanelColumns> row{};
      for (size_t i = 0; i < row.size(); ++i) {
        row[i] = roundedHalf(points[0][point][i]) | uint32_t{roundedHalf(points[1][point][i])} << 16;
      }
      std::copy_n(row.data(), stride, rows + (1 + point * words + word) * stride);
    }
  }
}

std::string recipeOf(const LayerLayout& layout, std::string_view algorithm) {
  const TensorDesc& weights = layout.problem.weights;
  return formatText("{}/{}{}{}", algorithm, layout.isa, weights.shape, weights.strides);
}

}  // namespace

PackedInput packWords(BindContext& context, const LayerLayout& layout, const Panels<uint32_t>& panels, bool addsOnes) {
  const Panels<uint32_t> ones = wordPanels(layout.isa, panels.depth() - 1, 1);
  const int64_t elements = layout.problem.groups * panels.elements();
  const auto fill = [=, threads = blas::threadsFor(elements, context.threads())](const void* source, float* packed) {
    const ops::LayerProblem& problem = layout.problem;
    const Strides& strides = problem.weights.strides;
    const DataType type = problem.weights.dtype;
    std::vector<int64_t> depths;
    for (int64_t tap = 0; tap < problem.taps(); ++tap) {
      const int64_t offset = tapOffset(problem, tap / problem.window[2].kernel, tap % problem.window[2].kernel);
      for (int64_t channel = 0; channel < problem.inChannels; ++channel)
        depths.push_back(offset + channel * strides[2]);
      depths.resize(roundUp(std::ssize(depths), layout.wordDepth()), kPadding);
    }
    parallelFor(problem.groups * panels.count(), threads, [&](int64_t task, int) {
      const int64_t group = task / panels.count();
      const auto fillWith = [&, first = group * strides[0], step = strides[1], at = depths.data()](const auto& read) {
        fillPanel(panels, task % panels.count(), depths, packed + group * panels.elements(),
                  [=](int64_t column, int64_t d) { return read(first + column * step + at[d]); });
      };
      switch (type) {
        case DataType::FLOAT32: return fillWith([=](int64_t i) { return roundedHalf(elementAt<float>(source, i)); });
        case DataType::HALF: return fillWith([=](int64_t i) { return roundedHalf(elementAt<float16>(source, i)); });
        case DataType::BFLOAT16: return fillWith([=](int64_t i) { return elementAt<uint16_t>(source, i); });
        default: return fillWith([=](int64_t i) { return signedWeight(source, i, type); });
      }
    });
    if (addsOnes) fillPanel(ones, 0, depths, packed + elements, [](int64_t, int64_t) { return int8_t{1}; });
  };
  return {context, kWeights, recipeOf(layout, "words"), elements + (addsOnes ? ones.elements() : 0), fill};
}

PackedInput packWinogradWords(BindContext& context, const LayerLayout& layout, const Panels<uint32_t>& panels) {
  const auto fill = [=, threads = context.threads()](const void* source, float* packed) {
    parallelFor(panels.count(), threads,
                [&](int64_t panel, int) { fillWinogradPanel(layout.problem, panels, panel, source, packed); });
  };
  return {context, kWeights, recipeOf(layout, "winograd words"), panels.elements(), fill};
}

int64_t partsForZeros(const std::vector<int>& zeros) {
  const auto [least, most] = std::ranges::minmax(zeros);
  return least == 0 && most == 0 ? 1 : (least == -128 ? 3 : 2);
}

PackedInput packDepthwiseWords(BindContext& context, const LayerLayout& layout, const Panels<uint32_t>& panels,
                               const std::vector<int>& zeros) {
  const int64_t parts = partsForZeros(zeros);
  const auto fill = [=](const void* source, float* packed) {
    const ops::LayerProblem& problem = layout.problem;
    const int64_t rows = problem.window[0].kernel * problem.window[1].kernel;
    const int64_t width = problem.window[2].kernel;
    const int64_t partDepth = roundUp(rows, 4) * width;
    std::vector<int64_t> depths(parts * partDepth);
    for (int64_t d = 0; d < std::ssize(depths); ++d) {
      const int64_t row = d % partDepth / (4 * width) * 4 + d % 4;
      depths[d] = row < rows ? tapOffset(problem, row, d / 4 % width) : kPadding;
    }
    for (int64_t panel = 0; panel < panels.count(); ++panel) {
      fillPanel(panels, panel, depths, packed, [&](int64_t column, int64_t d) {
        int rest = signedWeight(source, column * problem.weights.strides[0] + depths[d], problem.weights.dtype) -
                   zeros[column];
        for (int64_t part = 0; part < d / partDepth; ++part) rest -= std::clamp(rest, -128, 127);
        return static_cast<int8_t>(std::clamp(rest, -128, 127));
      });
    }
  };
  const std::string name = parts == 1 ? "depthwise words" : formatText("depthwise words less {}", zeros);
  return {context, kWeights, recipeOf(layout, name), panels.elements(), fill};
}

}  // namespace sd::cpu
