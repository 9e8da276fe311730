#include "helpers/library_helpers.h"

#include <dlfcn.h>
#include <unistd.h>

#include <atomic>
#include <cmath>
#include <filesystem>
#include <thread>

#include "ops/declarable/convolution.h"
#include "ops/declarable/linalg.h"
#include "ops/declarable/matmul.h"
#include "ops/declarable/normalization.h"
#include "ops/declarable/pooling.h"
#include "support/files.h"
#include "support/kernels.h"
#include "support/libraries.h"

// The OpenMP runtime under oneDNN is not built for ThreadSanitizer, which therefore misses its locks.
// NOLINTNEXTLINE(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" const char* __tsan_default_suppressions() { return "called_from_lib:libomp.so"; }

namespace sd::test {
namespace {

struct Call {
  std::string helper;
  const ops::OpDef* op;
  std::vector<NDArray> inputs;
  ops::OpArgs args;
  double tolerance = 5e-5;

  // The kernel's name and its first result.
  std::pair<std::string_view, NDArray> run(const ops::KernelOptions& options) const {
    graph::Context context;
    for (size_t i = 0; i < inputs.size(); ++i) context.setInputArray(static_cast<int>(i), &inputs[i]);
    context.setArguments(args);
    context.options() = options;
    ops::DeclarableOp(*op).execute(&context);
    return {context.kernelName(), context.outputArray(0)};
  }
  NDArray forced(int threads = 0) const { return run({.threads = threads, .helper = helper}).second; }
};

ops::OpArgs paddedConvolution(int64_t stride, const Activation& activation = Activation::relu()) {
  ops::ConvArgs args{.weightFormat = ops::WeightFormat::ChannelsFirst, .activation = activation};
  args.window[1] = args.window[2] = {3, stride, 1, 1, 1};
  return args.encode(ops::conv2d::kDef);
}

// Every kernel of both helpers, at sizes that take several tiles.
std::vector<Call> servedCalls() {
  const NDArray square = random({3, 20, 20}, DataType::DOUBLE);
  const NDArray image = random({2, 5, 70, 40});
  const NDArray rows = random({700, 50});
  const NDArray row = random({50}, DataType::FLOAT32, 0.5, 1);
  const std::vector<NDArray> product{random({270, 20}), random({20, 300}), random({270, 1}), random({300})};
  const ops::OpArgs fused = ops::MatmulArgs{.alpha = 2, .beta = 3, .activation = Activation::relu()}.encode();
  return {{"openblas", &ops::matmul::kDef, product, fused},
          {"openblas", &ops::matmul::kDef, {square, square}},
          {"openblas", &ops::cholesky::kDef, {array({2, 2}, {4, 2, 2, 10})}},
          {"openblas", &ops::solve::kDef, {square, square}},
          {"openblas", &ops::matrix_inverse::kDef, {square}},
          {"openblas", &ops::matrix_determinant::kDef, {square}},
          {"openblas", &ops::qr::kDef, {square}},
          {"openblas", &ops::svd::kDef, {square}},
          {"onednn", &ops::matmul::kDef, product, fused},
          {"onednn", &ops::conv2d::kDef, {image, random({6, 5, 3, 3}), random({6})}, paddedConvolution(2)},
          {"onednn", &ops::conv2d::kDef, {random({1, 3, 5, 5}), random({200, 3, 3, 3})}, paddedConvolution(1)},
          {"onednn", &ops::avgpool2d::kDef, {image}, {.iArgs = {3, 3, 1, 1, 1, 1, 1, 1, 0, 0}}},
          {"onednn", &ops::softmax::kDef, {rows}},
          {"onednn", &ops::log_softmax::kDef, {rows}},
          {"onednn", &ops::layer_norm::kDef, {rows, row, row}, ops::LayerNormArgs{.epsilon = 1e-5}.encode()},
          {"onednn",
           &ops::batchnorm::kDef,
           {rows, random({50}), row, random({50}), random({50})},
           ops::BatchNormArgs{}.encode()}};
}

class LibraryHelpers : public ::testing::Test {
  void SetUp() override { requireLibraries(); }
};

TEST_F(LibraryHelpers, ServeWhenForcedAndMatchTheReference) {
  for (const Call& call : servedCalls()) {
    const std::string_view kernel = call.run({.helper = call.helper}).first;
    EXPECT_TRUE(kernel.starts_with(call.helper)) << call.op->name << " ran on " << kernel;
    expectKernelsMatchReference(*call.op, call.inputs, call.args, call.tolerance);
  }
}

TEST_F(LibraryHelpers, ServeWhatCpuLeavesUnlessDisabledOrCapped) {
  for (const Call& call : servedCalls()) {
    const std::string other = call.helper == "onednn" ? "openblas" : "onednn";
    EXPECT_TRUE(call.run({.disabledHelpers = {"cpu", other}}).first.starts_with(call.helper));
    EXPECT_EQ(call.run({.disabledHelpers = {"cpu", other, call.helper}}).first, "reference");
    if (bestIsa() == Isa::Scalar) continue;
    EXPECT_FALSE(call.run({.isa = Isa::Scalar, .helper = call.helper}).first.starts_with(call.helper));
  }
  const Call product = servedCalls()[0];
  EXPECT_TRUE(product.run({}).first.starts_with("cpu/"));
  EXPECT_FAILS(product.run({.helper = "onednn", .disabledHelpers = {"onednn"}}), "both forced and disabled");
}

TEST_F(LibraryHelpers, StartNoThreads) {
  for (const Call& call : servedCalls()) call.forced(1);
  int foreign = 0;
  for (const auto& thread : std::filesystem::directory_iterator("/proc/self/task")) {
    foreign += thread.path().filename() != std::to_string(getpid()) && readFile(thread.path() / "comm") != "spindle\n";
  }
  EXPECT_EQ(foreign, 0);
}

TEST_F(LibraryHelpers, LeaveTheHostsOpenMpAndBlasAlone) {
  const std::vector<Call> calls = servedCalls();
  for (const Call& call : calls) call.forced();
  EXPECT_EQ(dlopen("libopenblas.so.0", RTLD_NOW | RTLD_NOLOAD), nullptr);
  void* openMp = dlopen("libgomp.so.1", RTLD_NOW | RTLD_NOLOAD);
  ASSERT_NE(openMp, nullptr);
  reinterpret_cast<void (*)(int)>(dlsym(openMp, "omp_set_num_threads"))(5);
  for (const Call& call : calls) call.forced();
  EXPECT_EQ(reinterpret_cast<int (*)()>(dlsym(openMp, "omp_get_max_threads"))(), 5);
}

TEST_F(LibraryHelpers, GiveTwoHundredCallersTheSameResults) {
  const std::vector<Call> calls = servedCalls();
  std::vector<NDArray> expected;
  expected.reserve(calls.size());
  for (const Call& call : calls) expected.push_back(call.forced(1));
  std::atomic<bool> started = false;
  std::vector<std::jthread> callers(200);
  for (size_t i = 0; i < callers.size(); ++i) {
    callers[i] = std::jthread([&, i] {
      started.wait(false);
      for (const size_t call : {size_t{0}, i % calls.size()}) EXPECT_ARRAY_EQ(calls[call].forced(), expected[call]);
    });
  }
  started = true;
  started.notify_all();
}

TEST_F(LibraryHelpers, PassNanOn) {
  for (Call& call : servedCalls()) {
    if (call.inputs[0].dataType() != DataType::FLOAT32) continue;
    call.inputs[0] = call.inputs[0].dup();
    call.inputs[0].p(call.inputs[0].lengthOf() / 2, NAN);
    EXPECT_ARRAY_NEAR(call.forced(), call.run({.helper = "reference"}).second, call.tolerance) << call.op->name;
  }
}

TEST_F(LibraryHelpers, KeepPrecision) {
  const Call norm{"onednn",
                  &ops::layer_norm::kDef,
                  {random({3, 37}, DataType::FLOAT32, 30000, 30003)},
                  ops::LayerNormArgs{.epsilon = 1e-5}.encode()};
  EXPECT_ARRAY_NEAR(norm.forced(), norm.run({.helper = "reference"}).second, 1e-5);
  const Call dot{"onednn", &ops::matmul::kDef, {random({8, 64}).assign(1 + 0x1p-12), random({64, 8}).assign(1)}};
  EXPECT_EQ(dot.forced().e<float>(0), 64.015625F);
}

TEST_F(LibraryHelpers, ConvolveBf16) {
  const auto draw = [](const Shape& shape) { return random(shape, DataType::BFLOAT16); };
  expectKernelsMatchReference(ops::conv2d::kDef, {draw({2, 6, 30, 30}), draw({20, 6, 3, 3}), draw({20})},
                              paddedConvolution(1), 8e-3);
}

TEST_F(LibraryHelpers, ConvolveAndPoolInBandsOfAnyWindow) {
  for (int trial = 0; trial < 12; ++trial) {
    ops::ConvArgs conv{.weightFormat = ops::WeightFormat::ChannelsFirst, .groups = randomInt(1, 2)};
    ops::PoolArgs pool{.ceilMode = trial % 2 == 0, .divisor = static_cast<ops::PoolDivisor>(trial % 3)};
    for (const int axis : {1, 2}) {
      pool.window[axis] = {randomInt(2, 4), randomInt(1, 3), 1, randomInt(0, 1), randomInt(0, 1)};
      conv.window[axis] = {3, randomInt(1, 3), randomInt(1, 3), randomInt(0, 2), randomInt(0, 2)};
    }
    const NDArray x = random({1, 2, randomInt(60, 80), randomInt(60, 80)});
    expectKernelsMatchReference(ops::conv2d::kDef, {x, random({4, 2 / conv.groups, 3, 3})},
                                conv.encode(ops::conv2d::kDef), 2e-5);
    expectKernelsMatchReference(ops::avgpool2d::kDef, {x}, pool.encode(ops::avgpool2d::kDef), 1e-5);
  }
}

TEST(Onednn, LeadsOnlyForBf16ProductsOnCpusWithUnitsForThem) {
  EXPECT_TRUE(onednn::leads(ops::matmul::kDef, DataType::BFLOAT16, true));
  EXPECT_TRUE(onednn::leads(ops::conv2d::kDef, DataType::BFLOAT16, true));
  EXPECT_FALSE(onednn::leads(ops::matmul::kDef, DataType::BFLOAT16, false));
  EXPECT_FALSE(onednn::leads(ops::matmul::kDef, DataType::FLOAT32, true));
  EXPECT_FALSE(onednn::leads(ops::softmax::kDef, DataType::BFLOAT16, true));
}

}  // namespace
}  // namespace sd::test
