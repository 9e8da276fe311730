#include "ops/declarable/packing.h"

#include <cmath>

#include "support/kernels.h"

namespace sd::test {
namespace {

using enum DataType;

void checkEveryPair(DataType from, DataType to) {
  // 1 to 4 axes: planes below, at and past each vector width, first axes that don't divide, and work for threads.
  const std::vector<Shape> shapes = {{19}, {48}, {5, 3}, {16, 17}, {3, 7, 7}, {18, 8, 8}, {7, 3, 5, 9}, {1, 4500}};
  for (const int64_t inputPack : {1, 4, 8, 16}) {
    for (const int64_t outputPack : {1, 4, 8, 16}) {
      for (Shape shape : shapes) {
        if (inputPack > 1) shape.push_back(inputPack);
        NDArray x = random(shape, from);
        if (isFloating(from)) {
          for (const double odd : {double{NAN}, -HUGE_VAL, 1e6, 3e-6}) x.p(randomInt(0, x.lengthOf() - 1), odd);
        }
        const ops::PackingArgs args{outputPack, shape[0] != 5, inputPack, to};
        const bool isFast = from == to || bestIsa() >= Isa::Avx2;
        expectKernelsMatchReference(ops::packing::kDef, {x}, args.encode(), 0, isFast ? "cpu/packing" : "");
      }
    }
  }
}

TEST(PackingKernels, MatchInFloats) { checkEveryPair(FLOAT32, FLOAT32); }
TEST(PackingKernels, MatchInHalves) { checkEveryPair(HALF, HALF); }
TEST(PackingKernels, MatchInBytes) { checkEveryPair(INT8, INT8); }
TEST(PackingKernels, MatchFromFloatsToHalves) { checkEveryPair(FLOAT32, HALF); }
TEST(PackingKernels, MatchFromHalvesToFloats) { checkEveryPair(HALF, FLOAT32); }

TEST(PackingKernels, ShareManyPlanesAmongThreads) {
  expectKernelsMatchReference(ops::packing::kDef, {random({301, 14, 14})}, ops::PackingArgs{4, true}.encode());
  expectKernelsMatchReference(ops::packing::kDef, {random({7, 30, 30, 16})},
                              ops::PackingArgs{.inputPack = 16}.encode());
}

}  // namespace
}  // namespace sd::test
