#pragma once

#include "array/data_type.h"
#include "blas/gemm_kernel.h"

// Products of 32-bit words that each hold several depths: four bytes, whose sums are exact in i32, or two bf16 values,
// which are summed in f32. Activations are u8 and weights i8; an operand of the other kind has its top bits flipped.
namespace sd::blas::words {

inline constexpr int64_t kWordBytes = 4;
inline constexpr int64_t kMostPanelColumns = 64;

enum class Factors : uint8_t {
  Bytes,
  Halves,
  /// Bytes, of which each column has its own on the left too: a row has a word per column at each depth.
  BytesByColumn,
};

/// One value for each column, or with a step of 0 one for all.
template <typename T>
struct PerColumn {
  static constexpr T kNeutral = std::is_floating_point_v<T> ? 1 : 0;

  const T* data = &kNeutral;
  int64_t step = 0;
};

/// How sums become results, in this order. The zero points of activations are given as u8.
struct Scaling {
  Isa isa;
  Factors factors = Factors::Bytes;
  /// In elements, without any that pad a word.
  int64_t depth = 0;
  int32_t xZero = 0;
  /// Product::rowTerms holds each row's zero point, in place of xZero. Otherwise it holds each row's sum, and is needed
  /// only if the weights have zero points.
  bool rowsHaveZeros = false;
  PerColumn<uint8_t> wZero;
  uint8_t wFlip = 0;
  const int32_t* sumBias = nullptr;
  float xScale = 1;
  PerColumn<float> wScale;
  const float* bias = nullptr;
  /// If not 0, the values so far are rounded to multiples of it, from `lowestStep` times it over 256 steps.
  float step = 0;
  float lowestStep = 0;
  int32_t addendZero = 0;
  PerColumn<float> addendScale;
  float beta = 1;
  Activation activation;
  /// For results that are bytes.
  PerColumn<float> yScale;
  int32_t yZero = 0;
};

/// A Scaling worked out for one panel, with all that can be folded.
struct alignas(64) Terms {
  using Floats = float[kMostPanelColumns];

  int32_t start[kMostPanelColumns];
  int32_t rowFactor[kMostPanelColumns];
  Floats scale, shift, stepScale, stepShift, addendScale, low, high, lateScale;
  const Scaling* scaling;
  int64_t columns;
  ActivateKernel* activate;
};

/// Rows of f32, bf16, u8 or i8; a result may also hold the sums themselves, as i32.
struct Rows {
  std::byte* data = nullptr;
  /// In bytes.
  int64_t stride = 0;
  DataType type = DataType::FLOAT32;

  Rows from(int64_t row, int64_t column) const {
    return {data == nullptr ? data : data + row * stride + column * sizeOf(type), stride, type};
  }
};

/// Word d of a row of the left operand is at a + its row's offset + depthOffsets[d], in bytes.
struct Product {
  const std::byte* a = nullptr;
  /// If null, row r starts at r * aStride.
  const int64_t* rowOffsets = nullptr;
  int64_t aStride = 0;
  const int64_t* depthOffsets = nullptr;
  int64_t words = 0;
  int64_t rows = 0;
  /// Null, or one for each row.
  const int32_t* rowTerms = nullptr;
  const float* rowScales = nullptr;
  Rows c;
  /// Its data may be null, or that of C.
  Rows addend;
};

/// A panel holds rows of words, each a whole number of vectors long: the sums of its columns' bytes, and then the
/// depths.
struct Kernel {
  int64_t lanes;
  int64_t tileVectors;

  /// `first` is the panel's first column. Only bytes need the panel itself. `terms` keeps the address of `scaling`.
  void (*prepare)(const Scaling& scaling, const int32_t* panel, int64_t first, int64_t columns, Terms& terms);
  /// The product's C and addend start at the panel's first column.
  void (*multiply)(const Product& product, const int32_t* panel, const Terms& terms, Prefetch prefetch);
  /// Only the last step, for rows `first` and on. Their sums are overwritten; each row is a whole number of vectors.
  void (*finish)(const Product& product, const Terms& terms, float* sums, int64_t first, int64_t rows);
};

/// Whether the instruction set multiplies bf16 on this CPU. The others widen it, and gain nothing over f32.
bool multipliesHalves(Isa isa);
/// The instruction set to ask for kernels that may meet bf16.
inline Isa isaForHalves(Isa isa) { return isa == Isa::Avx512Vnni && !multipliesHalves(isa) ? Isa::Avx512 : isa; }

const Kernel& kernelFor(Isa isa);

}  // namespace sd::blas::words
