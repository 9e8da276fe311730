#pragma once

#include <unordered_map>

#include "ops/declarable/kernel.h"

namespace sd::cpu {

using ops::BindContext;
using ops::Binding;
using ops::Declined;
using ops::Kernel;
using ops::RunContext;

/// Which function binds which op.
using KernelTable = std::unordered_map<const ops::OpDef*, Binding (*)(BindContext&)>;

// Each family's file adds its own ops.
void addColumnKernels(KernelTable& table);
void addNormalizationKernels(KernelTable& table);
void addPoolingKernels(KernelTable& table);
void addReductionKernels(KernelTable& table);
void addDataMovementKernels(KernelTable& table);
void addScatterKernels(KernelTable& table);
void addElementwiseKernels(KernelTable& table);
void addElementwiseChainKernels(KernelTable& table);
void addAttentionKernels(KernelTable& table);
void addConvolutionKernels(KernelTable& table);
void addMatmulKernels(KernelTable& table);
void addPackingKernels(KernelTable& table);
void addQuantizedKernels(KernelTable& table);
void addWindowChainKernels(KernelTable& table);

}  // namespace sd::cpu
