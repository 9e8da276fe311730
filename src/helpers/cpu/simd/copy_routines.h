#pragma once

#include "execution/cpu_features.h"
#include "helpers/cpu/simd/block.h"

namespace sd::cpu {

/// The routine that copies input 0 to the output in this layout, which may have any steps.
BlockRoutine* copyRoutine(Isa isa, int64_t elementBytes, const BlockLayout& layout);

}  // namespace sd::cpu
