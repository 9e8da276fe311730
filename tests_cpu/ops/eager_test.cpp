#include <set>

#include "ops/declarable/ops.h"
#include "ops/declarable/registry.h"
#include "support/kernels.h"

namespace sd::test {
namespace {

TEST(Eager, RunsWithArraysOrAContext) {
  auto x = sd::NDArrayFactory::create<float>('f', {2, 3});
  x.linspace(1.0);
  auto y = array({3, 2}, {1, 0, 0, 1, 1, 1});
  auto z = sd::NDArrayFactory::create<float>('f', {2, 2});
  sd::ops::matmul op;
  op.execute({&x, &y}, {&z});
  EXPECT_ARRAY_EQ(z, array({2, 2}, {4, 5, 10, 11}));

  x = array({1, 1, 2, 3}, {1, 2, 3, 6, 5, 4});
  z = x.like();
  int64_t args[] = {2, 2, 1, 1, 0, 0, 1, 1, 1};
  sd::graph::Context ctx(1);
  ctx.setInputArray(0, &x);
  ctx.setOutputArray(0, &z);
  ctx.setIArguments(args, 9);
  sd::ops::maxpool2d().execute(&ctx);
  EXPECT_ARRAY_EQ(z, array({1, 1, 2, 3}, {6, 5, 4, 6, 5, 4}));
}

TEST(Eager, AContextAllocatesOutputsAndNamesTheKernel) {
  const NDArray x = array({2}, {-1, 2});
  graph::Context context;
  context.setInputArray(0, &x);
  ops::relu().execute(&context);
  EXPECT_ARRAY_EQ(context.outputArray(0), array({2}, {0, 2}));
  EXPECT_EQ(context.kernelName(), "cpu/elementwise");
  context.options().disabledHelpers = {"cpu"};
  ops::relu().execute(&context);
  EXPECT_EQ(context.kernelName(), "reference");
  context.options().helper = "abacus";
  EXPECT_FAILS(ops::relu().execute(&context), "no helper 'abacus'");
}

TEST(Eager, OutputsMayOverlapInputs) {
  NDArray x = array({5}, {1, 2, 3, 4, 5});
  const NDArray head = x.slice(0, 0, 4);
  NDArray tail = x.slice(0, 1, 5);
  ops::add().execute({&head, &head}, {&tail});
  EXPECT_ARRAY_EQ(x, array({5}, {1, 2, 4, 6, 8}));

  NDArray square = array({2, 2}, {1, 2, 3, 4});
  ops::transpose().execute({&square}, {&square});
  EXPECT_ARRAY_EQ(square, array({2, 2}, {1, 3, 2, 4}));
  ops::matmul().execute({&square, &square}, {&square});
  EXPECT_ARRAY_EQ(square, array({2, 2}, {7, 15, 10, 22}));
}

TEST(Eager, TakesMisalignedMemory) {
  alignas(4) std::byte memory[26];
  const TensorDesc desc = TensorDesc::dense({DataType::FLOAT32, {3}});
  const NDArray x = NDArray::borrow(memory + 1, desc).linspace(1);
  NDArray z = NDArray::borrow(memory + 14, desc);
  ops::square().execute({&x}, {&z});
  EXPECT_ARRAY_EQ(z, array({3}, {1, 4, 9}));
}

TEST(Eager, SeesNewContentsOfAShapeInput) {
  const NDArray x = random({6});
  NDArray shape = array<int64_t>({2}, {2, 3});
  EXPECT_EQ(evaluate(ops::reshape::kDef, {x, shape}).shape(), (Shape{2, 3}));
  shape.linspace(3, -1);
  EXPECT_EQ(evaluate(ops::reshape::kDef, {x, shape}).shape(), (Shape{3, 2}));
}

TEST(Eager, RefusesUnfitCalls) {
  const NDArray x = random({2, 3});
  NDArray other = random({3, 2});
  NDArray doubles = random({2, 3}, DataType::DOUBLE);
  NDArray repeated = random({3}).broadcastTo({2, 3});
  EXPECT_FAILS(ops::neg().execute({&x}, {&other}), "neg: output 0 must be f32[2,3]");
  EXPECT_FAILS(ops::neg().execute({&x}, {&doubles}), "not f64[2,3]");
  EXPECT_FAILS(ops::neg().execute({&x}, {&repeated}), "several elements in one place");
  EXPECT_FAILS(ops::add().evaluate({&x}), "at least 2 inputs");
  EXPECT_FAILS(ops::add().evaluate({&x, nullptr}), "input 1 is missing");
}

TEST(Eager, KeepsImagesChannelsLast) {
  NDArray x = evaluate(ops::conv2d::kDef, {random({1, 3, 6, 6}), random({1, 1, 3, 4})},
                       ops::ConvArgs().encode(ops::conv2d::kDef));
  x = evaluate(ops::multiply::kDef, {evaluate(ops::global_avgpool::kDef, {x}), evaluate(ops::relu::kDef, {x})});
  x = evaluate(ops::concat::kDef, {random({1, 1, 6, 6}), x}, {.iArgs = {1}});
  x = evaluate(ops::pad::kDef, {x}, ops::PadArgs{.paddings = {0, 0, 1, 1, 0, 0, 1, 1}}.encode());
  x = evaluate(ops::maxpool2d::kDef, {x}, {.iArgs = {2, 2, 2, 2, 0, 0, 1, 1, 0}});
  EXPECT_TRUE(x.desc().hasStrides(denseStrides({1, 5, 4, 4}, channelsLastOrder(4))));
}

TEST(Registry, NamesEachOpOnce) {
  std::set<std::string_view> names;
  for (const ops::OpDef* op : ops::allOps()) {
    EXPECT_TRUE(names.insert(op->name).second) << op->name;
    EXPECT_EQ(ops::findOp(op->name), op);
    EXPECT_FALSE(op->summary.empty()) << op->name;
  }
  EXPECT_FAILS(ops::opNamed("abacus"), "no op named 'abacus'");
}

int64_t oddInteger() {
  const Shape extremes{INT64_MIN, INT64_MAX, int64_t{1} << 32, int64_t{1} << 30, -7};
  return randomInt(0, 24) == 0 ? extremes[randomInt(0, 4)] : Shape{-1, 0, 0, 1, 1, 1, 1, 1, 2, 2}[randomInt(0, 9)];
}

NDArray oddArray(int64_t rank) {
  Shape shape(rank);
  for (int64_t& size : shape) size = Shape{0, 1, 1, 2, 2, 2, 2, 2, 2, 3}[randomInt(0, 9)];
  if (randomInt(0, 3) > 0) return random(shape);
  NDArray integers = random(randomInt(0, 1) == 0 ? shape : Shape{randomInt(0, 4)}, DataType::INT64);
  for (int64_t i = 0; i < integers.lengthOf(); ++i) integers.p(i, oddInteger());
  return integers;
}

// Any other exception, or a crash, fails the test.
TEST(Registry, EveryOpRunsOrRefusesOddCalls) {
  int ran = 0;
  for (const ops::OpDef* op : ops::allOps()) {
    for (int trial = 0; trial < 300; ++trial) {
      const int64_t rank = randomInt(0, 6);
      std::vector<NDArray> inputs(randomInt(op->minInputs, std::min(op->maxInputs, std::max(op->minInputs, 5))));
      SmallVector<ops::Operand> operands;
      for (NDArray& input : inputs) operands.push_back({&(input = oddArray(rank)).desc(), &input});
      ops::OpArgs args{.iArgs = Shape(randomInt(0, randomInt(0, 1) == 0 ? 2 : 20)), .tArgs = {0.5}};
      for (int64_t& value : args.iArgs) value = oddInteger();
      args.bArgs = {randomInt(0, 1) == 0, randomInt(0, 1) == 0};
      try {
        const ops::TensorTypes types = ops::inferOutputs({*op, args, operands});
        if (types[0].length() > 10000) continue;
        EXPECT_EQ(evaluate(*op, inputs, args).shape(), types[0].shape) << op->name;
        ++ran;
      } catch (const Error& error) {
        EXPECT_STRNE(error.what(), "");
      }
    }
  }
  EXPECT_GT(ran, 5000);
}

}  // namespace
}  // namespace sd::test
