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

/// Has all inputs and the first `outputs` outputs made dense in c order.
inline void requireCOrder(BindContext& context, size_t outputs = 1) {
  for (size_t i = 0; i < context.call().inputs.size(); ++i) {
    if (context.call().has(i)) context.requireInput(i, denseStrides(context.input(i).shape));
  }
  for (size_t i = 0; i < outputs; ++i) context.requireOutput(i, denseStrides(context.output(i).shape));
}

// Each family's file adds its own ops.
void addBackwardKernels(KernelTable& table);
void addColumnKernels(KernelTable& table);
void addNormalizationKernels(KernelTable& table);
void addPoolingKernels(KernelTable& table);
void addReductionKernels(KernelTable& table);
void addDataMovementKernels(KernelTable& table);
void addScatterKernels(KernelTable& table);
void addForestKernels(KernelTable& table);
void addFourierKernels(KernelTable& table);
void addIndexingKernels(KernelTable& table);
void addRandomKernels(KernelTable& table);
void addRecurrentKernels(KernelTable& table);
void addSamplingKernels(KernelTable& table);
void addScanKernels(KernelTable& table);
void addTopKKernels(KernelTable& table);
void addTransformerKernels(KernelTable& table);
void addElementwiseKernels(KernelTable& table);
void addElementwiseChainKernels(KernelTable& table);
void addAttentionKernels(KernelTable& table);
void addConvolutionKernels(KernelTable& table);
void addLayerKernels(KernelTable& table);
void addMatmulKernels(KernelTable& table);
void addPackingKernels(KernelTable& table);
void addQuantizedKernels(KernelTable& table);
void addWindowChainKernels(KernelTable& table);

}  // namespace sd::cpu
