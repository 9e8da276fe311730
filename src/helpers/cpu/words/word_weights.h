#pragma once

#include "blas/words/half_panels.h"
#include "helpers/cpu/words/layer_layout.h"

namespace sd::cpu {

using words::panelAt;
using words::wordPanels;

/// Each group's panels, whose depth runs through the taps and within those through whole words of channels. With
/// `addsOnes`, a last panel of one column has a 1 wherever the others have a weight.
PackedInput packWords(BindContext& context, const LayerLayout& layout, const blas::Panels<uint32_t>& panels,
                      bool addsOnes);

/// For one group. The depth runs through the 16 points of F(2x2, 3x3), and within those through words of channels.
PackedInput packWinogradWords(BindContext& context, const LayerLayout& layout, const blas::Panels<uint32_t>& panels);

/// A weight less its zero point may need 9 bits, and is then the sum of this many i8 parts.
int64_t partsForZeros(const std::vector<int>& zeros);
/// For Factors::BytesByColumn. A word holds four rows of the window; the depth runs through the parts, within those
/// through such fours, and within those along the width.
PackedInput packDepthwiseWords(BindContext& context, const LayerLayout& layout, const blas::Panels<uint32_t>& panels,
                               const std::vector<int>& zeros);

}  // namespace sd::cpu
