#include "blas/words/half_panels.h"

namespace sd::blas::words {
namespace {

Rows rowsAt(const float* first, int64_t stride) {
  return {reinterpret_cast<std::byte*>(const_cast<float*>(first)), stride * kWordBytes};
}

}  // namespace

Panels<uint32_t> wordPanels(Isa isa, int64_t words, int64_t columns) {
  return {gemmKernel<uint32_t>(isa), words + 1, columns, kernelFor(isa).tileVectors};
}

HalfPanels::HalfPanels(Isa isa, int64_t depth, int64_t columns)
    : isa_(isaForHalves(isa)),
      depth_(depth),
      rowWords_(roundUp(ceilDiv(depth, 2), Staging::kSlackBytes / kWordBytes)),
      panels_(wordPanels(isa_, ceilDiv(depth, 2), columns)) {
  for (int64_t i = 0; i < depth; i += 2) depthOffsets_.push_back(2 * i);
}

void HalfPanels::pack(const StridedMatrix<float>& from, float* packed, float* scratch) const {
  const Staging& staging = stagingFor(isa_);
  for (int64_t panel = 0; panel < panels_.count(); ++panel) {
    const Range columns = panels_.columns(panel);
    const int64_t stride = panels_.strideOf(columns);
    float* to = packed + panels_.blockOffset(panel, 0) + stride;
    if (from.rowStride == 1) {
      staging.copyRuns(rowsAt(from.from(0, columns.begin).data, from.columnStride), columns.size(), depth_,
                       reinterpret_cast<std::byte*>(scratch), rowWords_ * kWordBytes);
      gemmKernel<float>(isa_).pack({scratch, 1, rowWords_}, std::ssize(depthOffsets_), columns.size(), to, stride);
      continue;
    }
    for (int64_t row = 0; row < depth_; row += 2, to += stride) {
      staging.joinRuns(rowsAt(from.from(row, columns.begin).data, from.rowStride), std::min<int64_t>(2, depth_ - row),
                       columns.size(), reinterpret_cast<std::byte*>(to));
    }
  }
}

void HalfPanels::multiply(const blas::Product<float>& product, const float* packed, float* scratch) const {
  const Kernel& kernel = kernelFor(isa_);
  auto* rounded = reinterpret_cast<std::byte*>(scratch);
  stagingFor(isa_).copyRuns(rowsAt(product.a, product.aRowStride), product.rows, depth_, rounded,
                            rowWords_ * kWordBytes);
  const Epilogue<float>& epilogue = product.epilogue;
  const Scaling scaling{.isa = isa_, .factors = Factors::Halves, .xScale = epilogue.alpha, .beta = epilogue.beta};
  Terms terms;
  kernel.prepare(scaling, nullptr, 0, panels_.widest(), terms);
  for (int64_t panel = 0; panel < panels_.count(); ++panel) {
    const Range columns = panels_.columns(panel);
    terms.columns = columns.size();
    kernel.multiply({.a = rounded,
                     .aStride = rowWords_ * kWordBytes,
                     .depthOffsets = depthOffsets_.data(),
                     .words = std::ssize(depthOffsets_),
                     .rows = product.rows,
                     .c = rowsAt(product.c, product.cStride).from(0, columns.begin),
                     .addend = rowsAt(epilogue.addend, epilogue.addendRowStride).from(0, columns.begin)},
                    panelAt(panels_, packed, panel), terms, {});
  }
}

}  // namespace sd::blas::words
