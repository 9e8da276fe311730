#include "formats/onnx/block_quantization.h"

#include "formats/onnx/term.h"
#include "ops/declarable/block_matmul.h"
#include "ops/declarable/pairwise.h"
#include "ops/declarable/quantized.h"

namespace sd::formats::onnx {
namespace {

int64_t readBits(NodeReader& node) {
  const int64_t bits = node.integer("bits", 4);
  if (bits != 2 && bits != 4 && bits != 8) throw unsupported("bits = {}", bits);
  return bits;
}

int64_t checkedBlockSize(int64_t size) {
  if (size <= 0 || size % ops::kBlockSizeUnit != 0) throw unsupported("block_size = {}", size);
  return size;
}

// A byte for each of the levels that are packed along the last axis.
Term unpacked(Term bytes, int64_t bits) {
  if (bits == 8) return bytes;
  const Term shifts = bits == 4 ? bytes.vector({0, 4}) : bytes.vector({0, 2, 4, 6});
  return bytes.expand({-1})
      .apply<ops::rshift_bits>({shifts.cast(DataType::UINT8)})
      .apply<ops::bitwise_and>({bytes.scalar((1 << bits) - 1)})
      .reshape({bytes.sizes(0, -1), bytes.size(-1) * static_cast<double>(bits == 4 ? 2 : 4)});
}

}  // namespace

void matMulNBits(NodeReader& node) {
  node.require("weight_prepacked", 0);
  if (optionalInput(node, 4)) throw unsupported("the input g_idx");
  const int64_t bits = readBits(node);
  ops::BlockMatmulArgs args{node.integer("K"), checkedBlockSize(node.integer("block_size")), bits,
                            int64_t{1} << (bits - 1)};
  // Level 4 allows i8 for x. The others name float types, of which f32 is the most exact.
  args.roundsX = node.integer("accuracy_level", 0) == 4;
  const int64_t columns = node.integer("N");
  if (columns < 1) throw unsupported("N = {}", columns);
  const auto byColumn = [&](Term values) { return values ? values.reshape({columns, -1}) : values; };

  // Casts would keep what follows from being fused, so they are left out where the type is known.
  const NDArray* scales = node.constant(node.input(2));
  const bool casts = scales == nullptr || scales->dataType() != DataType::FLOAT32;
  const auto floats = [&](Term values) { return values && casts ? values.cast(DataType::FLOAT32) : values; };
  Term zeros = byColumn(optionalInput(node, 3));
  const NDArray* storedZeros = zeros ? node.constant(node.input(3)) : nullptr;
  if (storedZeros != nullptr && isFloating(storedZeros->dataType())) zeros = floats(zeros);

  const Term x = input(node, 0);
  const Term product = floats(x).apply<ops::block_matmul>(
      {byColumn(input(node, 1)), floats(byColumn(input(node, 2))), zeros, floats(optionalInput(node, 5))},
      args.encode());
  (casts ? product.castLike(x) : product).output();
}

void gatherBlockQuantized(NodeReader& node) {
  const NDArray* data = node.constant(node.input(0));
  if (data == nullptr) throw unsupported("data that is not constant");
  const int rank = data->rankOf();
  const bool isPacked = data->dataType() == DataType::UINT8;
  const int64_t bits = readBits(node);
  const int gatherAxis = normalizeAxis(node.integer("gather_axis", 0), rank);
  const int blockAxis = normalizeAxis(node.integer("quantize_axis", 1), rank);
  if (blockAxis == gatherAxis || (isPacked && blockAxis != rank - 1)) {
    throw unsupported("quantize_axis = {} with gather_axis = {}", blockAxis, gatherAxis);
  }
  // The indices' axes take the place of one, so a later axis counts from the end.
  const ops::QuantizeArgs args{blockAxis < gatherAxis ? blockAxis : blockAxis - rank,
                               checkedBlockSize(node.integer("block_size", 128))};
  const auto picked = [&](size_t i) { return input(node, i).gather(input(node, 1), gatherAxis); };
  Term levels = picked(0);
  const Term scales = picked(2);
  Term zeros = optionalInput(node, 3) ? picked(3) : Term();
  if (isPacked) {
    levels = unpacked(levels, bits);
    zeros = zeros ? unpacked(zeros, bits).slice(-1, 0, scales.size(-1)) : levels.scalar(1 << (bits - 1));
  }
  levels.apply<ops::dequantize_linear>({scales, zeros}, args.encode()).output();
}

}  // namespace sd::formats::onnx
