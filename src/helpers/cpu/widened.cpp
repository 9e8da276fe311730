#include "helpers/cpu/widened.h"

#include "ops/declarable/unary.h"

namespace sd::cpu {
namespace {

Kernel bindCast(const TensorDesc& from, const TensorDesc& to, const ops::KernelOptions& options) {
  const ops::Operand input{&from};
  const ops::OpArgs args{.iArgs = {static_cast<int64_t>(to.dtype)}};
  // NOLINTNEXTLINE(bugprone-unchecked-optional-access): cast has a reference kernel
  return *ops::bindKernel({ops::cast::kDef, args, {&input, 1}}, {&to, 1}, options);
}

// Casts the arrays that `widens` picks, by position and type. The output comes after the inputs.
Binding bindThroughCasts(BindContext& context, DataType wide, FunctionRef<bool(size_t, DataType)> widens,
                         Binding (*bind)(BindContext&)) {
  const ops::OpCall& call = context.call();
  const size_t count = call.inputs.size();
  // The inputs, and then the output.
  std::vector<TensorDesc> descs(count + 1);
  std::vector<Kernel> casts(count + 1);
  Shape offsets(count + 1);
  SmallVector<ops::Operand> operands(call.inputs.begin(), call.inputs.end());
  int64_t wideBytes = 0;
  int64_t scratchBytes = 0;
  for (size_t i = 0; i <= count; ++i) {
    if (i < count && !call.has(i)) continue;
    const TensorDesc& narrow = i < count ? call.input(i) : context.output();
    descs[i] = narrow;
    if (narrow.dtype == wide || !widens(i, narrow.dtype)) continue;
    descs[i] = TensorDesc::dense({wide, narrow.shape}, narrow.memoryOrder());
    casts[i] =
        i < count ? bindCast(narrow, descs[i], context.options()) : bindCast(descs[i], narrow, context.options());
    if (i < count) operands[i] = {&descs[i]};
    offsets[i] = wideBytes;
    wideBytes += roundUp(descs[i].bytes(), kCacheLineBytes);
    scratchBytes = std::max(scratchBytes, casts[i].scratchBytes);
  }
  const ops::OpCall wideCall{call.def, call.args, operands};
  BindContext wideContext(wideCall, {&descs.back(), 1}, context.options(), nullptr);
  Binding binding = bind(wideContext);
  if (std::holds_alternative<Declined>(binding)) return binding;

  Kernel kernel = wideContext.complete(std::get<Kernel>(std::move(binding)));
  kernel.scratchBytes = wideBytes + std::max(scratchBytes, kernel.scratchBytes);
  kernel.run = [inner = std::move(kernel.run), casts = std::move(casts), offsets, count,
                wideBytes](const RunContext& run) {
    SmallVector<std::byte*> arrays;
    std::byte* scratch = run.scratch + wideBytes;
    for (size_t i = 0; i < count; ++i) {
      arrays.push_back(casts[i].run ? run.scratch + offsets[i] : run.inputs[i]);
      if (casts[i].run) casts[i].run({&run.inputs[i], &arrays[i], scratch});
    }
    std::byte* result = casts.back().run ? run.scratch + offsets.back() : run.outputs[0];
    inner({arrays.data(), &result, scratch});
    if (casts.back().run) casts.back().run({&result, run.outputs, scratch});
  };
  return kernel;
}

}  // namespace

Binding bindWidened(BindContext& context, DataType wide, Binding (*bind)(BindContext&)) {
  const DataType narrow = context.input(0).dtype;
  return bindThroughCasts(
      context, wide, [&](size_t, DataType type) { return isFloating(narrow) ? isFloating(type) : type == narrow; },
      bind);
}

Binding bindWithWideIndices(BindContext& context, Binding (*bind)(BindContext&)) {
  // Past 2^63, an unsigned index would become one that counts from the end.
  if (context.input(1).dtype == DataType::UINT64) return Declined{"the indices are u64"};
  if (context.input(1).dtype == DataType::INT64) return bind(context);
  return bindThroughCasts(context, DataType::INT64, [](size_t i, DataType) { return i == 1; }, bind);
}

}  // namespace sd::cpu
