#pragma once

#include "helpers/cpu/words/layer_layout.h"

namespace sd::cpu {

/// The shape of panels with this many words of depth, after their row of sums.
blas::Panels<uint32_t> wordPanels(Isa isa, int64_t words, int64_t columns);
inline const int32_t* panelAt(const blas::Panels<uint32_t>& panels, const void* packed, int64_t panel) {
  return static_cast<const int32_t*>(packed) + panels.blockOffset(panel, 0);
}

/// Each group's panels, whose depth runs through the taps and within those through whole words of channels. With
/// `addsOnes`, a last panel of one column has a 1 wherever the others have a weight.
PackedInput packWords(BindContext& context, const LayerLayout& layout, const blas::Panels<uint32_t>& panels,
                      bool addsOnes);

/// A weight less its zero point may need 9 bits, and is then the sum of this many i8 parts.
int64_t partsForZeros(const std::vector<int>& zeros);
/// For Factors::BytesByColumn. A word holds four rows of the window; the depth runs through the parts, within those
/// through such fours, and within those along the width.
PackedInput packDepthwiseWords(BindContext& context, const LayerLayout& layout, const blas::Panels<uint32_t>& panels,
                               const std::vector<int>& zeros);

}  // namespace sd::cpu
