#include "support/kernels.h"

#include <cstring>

#include "support/calls.h"

namespace sd::test {
namespace {

// Poisoned bytes on a cache line boundary, right before a guard page.
NDArray guardedBlock(int64_t bytes) { return guarded(poisoned({DataType::FLOAT32, {roundUp(bytes, 64) / 4}})); }

class Packer final : public ops::WeightPacker {
 public:
  std::shared_ptr<const std::byte> pack(const NDArray& source, std::string_view /*recipe*/, int64_t bytes,
                                        Fill fill) override {
    const auto block = std::make_shared<NDArray>(guardedBlock(bytes));
    fill(source, block->buffer());
    return {block, block->buffer()};
  }
};

bool sameBits(const Arrays& a, const Arrays& b) {
  return std::ranges::equal(a, b, [](const NDArray& x, const NDArray& y) {
    return x.isEmpty() || std::memcmp(x.buffer(), y.buffer(), x.desc().bytes()) == 0;
  });
}

// One call, with its arrays in one layout.
class Trial {
 public:
  Trial(const ops::OpDef& op, const Arrays& inputs, const ops::OpArgs& args, Layout layout) : op_(op), args_(args) {
    inputs_.reserve(inputs.size());
    for (const NDArray& given : inputs) {
      const NDArray& input = inputs_.emplace_back(arranged(given, layout));
      operands_.push_back(isAbsent(input) ? ops::Operand{} : ops::Operand{&input.desc(), &input});
    }
    for (const TensorType& type : ops::inferOutputs(call())) {
      const NDArray preferred = poisoned(type).view(ops::preferredLayout(call(), type));
      outputs_.push_back(arranged(preferred, layout == Layout::Scattered ? layout : Layout::AsGiven));
      outputDescs_.push_back(outputs_.back().desc());
    }
  }

  std::optional<ops::Kernel> bind(const ops::KernelOptions& options, ops::WeightPacker* packer) const {
    return ops::bindKernel(call(), outputDescs_, options, packer);
  }

  bool canRunInPlace(const ops::Kernel& kernel, size_t input) const {
    return input < 32 && (((kernel.inPlaceInputs & ~kernel.packedInputs) >> input) & 1) != 0 &&
           inputs_[input].desc() == outputDescs_[0];
  }

  // Returns dense copies of the results. Input `inPlace`, if there is one, lies in output 0.
  Arrays run(const ops::Kernel& kernel, size_t inPlace = SIZE_MAX) {
    std::vector<std::byte*> inputs;
    std::vector<std::byte*> outputs;
    for (NDArray& output : outputs_) outputs.push_back(output.assign(poisoned({output.dataType(), {}})).buffer());
    for (size_t i = 0; i < inputs_.size(); ++i) {
      const bool unread = isAbsent(inputs_[i]) || (i < 32 && ((kernel.packedInputs >> i) & 1) != 0);
      inputs.push_back(unread ? nullptr : (i == inPlace ? outputs_[0].assign(inputs_[i]) : inputs_[i]).buffer());
    }
    const NDArray scratch = kernel.scratchBytes > 0 ? guardedBlock(kernel.scratchBytes) : NDArray();
    const FlushDenormals flush;
    kernel.run({inputs.data(), outputs.data(), scratch.buffer()});
    Arrays results;
    for (const NDArray& output : outputs_) results.push_back(output.dup());
    return results;
  }

  std::string describe(const ops::Kernel& kernel, Isa isa) const {
    std::string text =
        formatText("{} by {} on {}, I {}, packed {},", op_.name, kernel.name, isa, args_.iArgs, kernel.packedInputs);
    for (const NDArray& input : inputs_) text += formatText(" {} strides {}", input.desc(), input.strides());
    return text + formatText(", output strides {}", outputDescs_[0].strides);
  }

  size_t inputCount() const { return inputs_.size(); }

 private:
  ops::OpCall call() const { return {op_, args_, operands_}; }

  const ops::OpDef& op_;
  const ops::OpArgs& args_;
  Arrays inputs_;
  Arrays outputs_;
  std::vector<ops::Operand> operands_;
  std::vector<TensorDesc> outputDescs_;
};

::testing::AssertionResult allNear(const Arrays& actual, const Arrays& expected, double tolerance) {
  for (size_t i = 0; i < expected.size(); ++i) {
    if (auto result = arraysNear(actual[i], expected[i], tolerance); !result) return result;
  }
  return ::testing::AssertionSuccess();
}

void checkHelper(Trial& trial, ops::KernelOptions options, const Arrays& expected, double tolerance) {
  Packer packer;
  for (ops::WeightPacker* constants : {static_cast<ops::WeightPacker*>(&packer), {}}) {
    options.threads = 1;
    const std::optional<ops::Kernel> single = trial.bind(options, constants);
    if (!single || !single->name.starts_with(options.helper)) continue;
    const Arrays results = trial.run(*single);
    ASSERT_TRUE(allNear(results, expected, tolerance)) << trial.describe(*single, options.isa);
    options.threads = 3;
    const ops::Kernel threaded = trial.bind(options, constants).value_or(ops::Kernel{});
    ASSERT_TRUE(sameBits(trial.run(threaded), results)) << "threads change " << trial.describe(threaded, options.isa);
    for (size_t i = 0; i < trial.inputCount(); ++i) {
      if (!trial.canRunInPlace(threaded, i)) continue;
      ASSERT_TRUE(allNear(trial.run(threaded, i), expected, tolerance))
          << "in place of input " << i << ": " << trial.describe(threaded, options.isa);
    }
    // A kernel that packed nothing would be the same without constants.
    if (single->packedInputs == 0) return;
  }
}

}  // namespace

void expectKernelsMatchReference(const ops::OpDef& op, const Arrays& inputs, const ops::OpArgs& args, double tolerance,
                                 std::string_view kernel) {
  const Arrays expected = evaluateAll(op, inputs, args, {.helper = "reference"});
  for (const Layout layout : {Layout::AsGiven, Layout::ChannelsLast, Layout::Scattered}) {
    Trial trial(op, inputs, args, layout);
    if (layout == Layout::AsGiven && !kernel.empty()) {
      Packer packer;
      const ops::Kernel bound =
          trial.bind({.helper = std::string(ops::installedHelpers()[0]->name())}, &packer).value_or(ops::Kernel{});
      EXPECT_TRUE(bound.name.starts_with(kernel)) << "wanted " << kernel << ": " << trial.describe(bound, bestIsa());
    }
    for (const ops::Helper* helper : ops::installedHelpers()) {
      for (const Isa isa : availableIsas()) {
        checkHelper(trial, {.isa = isa, .helper = std::string(helper->name())}, expected, tolerance);
        if (::testing::Test::HasFatalFailure()) return;
      }
    }
  }
}

}  // namespace sd::test
