#include <algorithm>

#include "execution/thread_pool.h"
#include "ops/declarable/declarable_op.h"
#include "ops/declarable/kernel.h"
#include "ops/leading_helper.h"

namespace sd::ops {
namespace {

constexpr std::string_view kReference = "reference";

bool isEmpty(const TensorDesc& desc) { return desc.length() == 0; }

// The one kind of kernel that allocates as it runs: plain kernels are written for dense arrays.
Kernel bindReference(const OpCall& call, std::span<const TensorDesc> outputDescs) {
  std::vector<std::optional<TensorDesc>> inputDescs;
  for (const Operand& input : call.inputs) {
    inputDescs.push_back(input.desc != nullptr ? std::optional(*input.desc) : std::nullopt);
  }
  return {kReference, [def = &call.def, args = call.args, inputDescs = std::move(inputDescs),
                       outputDescs = std::vector(outputDescs.begin(), outputDescs.end())](const RunContext& run) {
            std::vector<NDArray> inputs(inputDescs.size());
            SmallVector<Operand> operands(inputs.size());
            for (size_t i = 0; i < inputs.size(); ++i) {
              const std::optional<TensorDesc>& desc = inputDescs[i];
              if (!desc) continue;
              if (!def->ignoresContents) inputs[i] = NDArray::borrow(run.inputs[i], *desc).contiguous();
              operands[i] = {def->ignoresContents ? &*desc : &inputs[i].desc(), &inputs[i]};
            }
            std::vector<NDArray> outputs;
            for (size_t i = 0; i < outputDescs.size(); ++i) {
              const TensorDesc& desc = outputDescs[i];
              outputs.push_back(desc.isDense() ? NDArray::borrow(run.outputs[i], TensorDesc::dense(desc))
                                               : NDArray::allocate(desc));
            }
            def->reference({*def, args, operands}, {inputs, outputs});
            for (size_t i = 0; i < outputs.size(); ++i) {
              if (!outputDescs[i].isDense()) NDArray::borrow(run.outputs[i], outputDescs[i]).assign(outputs[i]);
            }
          }};
}

// A graph passes views on for free. This serves callers who want the elements in arrays of their own.
Kernel bindViewCopies(const OpCall& call, std::span<const TensorDesc> outputs, const KernelOptions& options) {
  struct Part {
    int64_t offset;
    Kernel copy;
  };
  std::vector<Part> parts;
  Kernel kernel;
  for (const TensorDesc& output : outputs) {
    const std::optional<View> view = call.def.view(call, output, static_cast<int>(parts.size()));
    if (!view) {
      BindContext context(call, outputs, options, nullptr);
      context.requireInput(0, denseStrides(call.input(0).shape));
      SmallVector<Operand> operands(call.inputs.begin(), call.inputs.end());
      operands[0].desc = &context.input(0);
      return context.complete(bindViewCopies({call.def, call.args, operands}, outputs, options));
    }
    parts.push_back({isEmpty(output) ? 0 : view->offset * sizeOf(output.dtype),
                     bindCopy({output, view->strides}, output, options)});
    kernel.name = parts.back().copy.name;
    kernel.scratchBytes = std::max(kernel.scratchBytes, parts.back().copy.scratchBytes);
  }
  kernel.run = [parts = std::move(parts)](const RunContext& run) {
    for (size_t i = 0; i < parts.size(); ++i) {
      std::byte* first = run.inputs[0] + parts[i].offset;
      parts[i].copy.run({&first, &run.outputs[i], run.scratch});
    }
  };
  return kernel;
}

SmallVector<const Helper*> helpersToAsk(const OpCall& call, const KernelOptions& options) {
  SmallVector<const Helper*> helpers;
  if (options.helper == kReference) return helpers;
  const std::string_view first = options.helper.empty() ? leadingHelper(call) : options.helper;
  for (const Helper* helper : installedHelpers()) {
    if (std::ranges::count(options.disabledHelpers, helper->name()) > 0) continue;
    helpers.insertAt(helper->name() == first ? 0 : helpers.size(), helper);
  }
  return helpers;
}

bool movesNarrowElements(const OpCall& call, std::span<const TensorDesc> outputs) {
  return isNarrow(outputs[0].dtype) && call.def.elementUse() == ElementUse::Moves;
}

std::optional<Kernel> bindAsBytes(const OpCall& call, std::span<const TensorDesc> outputs, const KernelOptions& options,
                                  std::vector<Refusal>* refusals) {
  const auto asBytes = [](TensorDesc desc) {
    if (isNarrow(desc.dtype)) desc.dtype = DataType::UINT8;
    return desc;
  };
  std::vector<TensorDesc> inputs(call.inputs.size());
  SmallVector<Operand> operands(call.inputs.begin(), call.inputs.end());
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (call.has(i)) operands[i].desc = &(inputs[i] = asBytes(call.input(i)));
  }
  std::vector<TensorDesc> results;
  for (const TensorDesc& output : outputs) results.push_back(asBytes(output));
  return bindKernel({call.def, call.args, operands}, results, options, nullptr, refusals);
}

void checkHelperName(std::string_view name) {
  std::vector<std::string_view> names;
  for (const Helper* helper : installedHelpers()) names.push_back(helper->name());
  if (std::ranges::count(names, name) == 0) throw badArgument("there is no helper '{}'; there are {}", name, names);
}

}  // namespace

void checkOptions(const KernelOptions& options) {
  ThreadPool::instance().resolve(options.threads);
  if (std::ranges::count(availableIsas(), options.isa) == 0) {
    throw unsupported("the instruction set {} is not available; these are: {}", options.isa, availableIsas());
  }
  if (options.precision == Precision::F16) throw unsupported("the CPU has no {} precision", options.precision);
  if (!options.helper.empty() && options.helper != kReference) checkHelperName(options.helper);
  for (const std::string& name : options.disabledHelpers) {
    checkHelperName(name);
    if (name == options.helper) throw badArgument("the helper '{}' is both forced and disabled", name);
  }
}

std::optional<Kernel> bindKernel(const OpCall& call, std::span<const TensorDesc> outputs, const KernelOptions& options,
                                 WeightPacker* packer, std::vector<Refusal>* refusals) {
  if (std::ranges::all_of(outputs, isEmpty)) return Kernel{"empty", [](const RunContext&) {}};
  if (movesNarrowElements(call, outputs)) return bindAsBytes(call, outputs, options, refusals);
  if (call.def.view != nullptr) return bindViewCopies(call, outputs, options);

  const bool anyEmpty = std::ranges::any_of(outputs, isEmpty) || std::ranges::any_of(call.inputs, [](const Operand& x) {
                          return x.desc != nullptr && isEmpty(*x.desc);
                        });
  if (!anyEmpty || call.def.helpersTakeEmptyInputs) {
    for (const Helper* helper : helpersToAsk(call, options)) {
      BindContext context(call, outputs, options, packer);
      Binding binding = helper->bind(context);
      if (Kernel* kernel = std::get_if<Kernel>(&binding)) return context.complete(std::move(*kernel));
      if (refusals != nullptr) refusals->push_back({helper->name(), std::get<Declined>(binding).reason});
    }
  }
  if (call.def.reference == nullptr) return std::nullopt;
  return bindReference(call, outputs);
}

Kernel bindCopy(const TensorDesc& from, const TensorDesc& to, const KernelOptions& options) {
  const Operand input{&from};
  // NOLINTNEXTLINE(bugprone-unchecked-optional-access): copy has a reference kernel
  return *bindKernel({copy::kDef, {}, {&input, 1}}, {&to, 1}, options);
}

}  // namespace sd::ops
