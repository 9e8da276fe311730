#pragma once

#include "helpers/cpu/kernel_table.h"

namespace sd::cpu {

void addBlockMatmulKernels(KernelTable& table);

}  // namespace sd::cpu
