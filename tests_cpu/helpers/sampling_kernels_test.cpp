#include "ops/declarable/sampling.h"
#include "support/kernels.h"

namespace sd::test {
namespace {

using ops::Interpolation;

TEST(SamplingKernels, ResizeAlongAnyAxes) {
  for (int trial = 0; trial < 60; ++trial) {
    const ops::ResizeArgs args{.mode = static_cast<Interpolation>(trial % 3),
                               .coordinates = static_cast<ops::ResizeArgs::Coordinates>(randomInt(0, 5)),
                               .rounding = static_cast<ops::ResizeArgs::Rounding>(randomInt(0, 4)),
                               .antialias = trial % 4 == 0,
                               .excludeOutside = trial % 5 == 0};
    const Shape shape{randomInt(1, 2), trial % 7 == 0 ? 70 : randomInt(1, 5), randomInt(1, 6), randomInt(1, 40)};
    Shape sizes = shape;
    for (int64_t& size : sizes) size = randomInt(0, 2) == 0 ? size : randomInt(1, 2 * size + 1);
    const NDArray wanted = NDArrayFactory::create<int64_t>('c', {4}, sizes);
    expectKernelsMatchReference(ops::resize::kDef, {random(shape), absent(), absent(), wanted}, args.encode(), 1e-5,
                                "cpu/resize");
  }
  for (const DataType type : {DataType::UINT8, DataType::INT16}) {
    expectKernelsMatchReference(ops::resize::kDef,
                                {random({2, 5, 7}, type), absent(), absent(), array<int64_t>({3}, {2, 9, 33})},
                                ops::ResizeArgs{}.encode(), 0, "cpu/resize");
  }
}

TEST(SamplingKernels, GridsReachOutsideTheImage) {
  for (int trial = 0; trial < 18; ++trial) {
    const ops::GridSampleArgs args{static_cast<Interpolation>(trial % 3),
                                   static_cast<ops::GridSampleArgs::Outside>(trial / 3 % 3), trial >= 9};
    const Shape shape = trial % 2 == 0 ? Shape{2, randomInt(1, 20), 5, 7} : Shape{1, 3, 1, 4, 3};
    NDArray grid = random({shape[0], 3, 90, std::ssize(shape) - 2}, DataType::FLOAT32, -2, 2);
    grid.p(0, std::numeric_limits<float>::quiet_NaN());
    grid.p(7, 1e30F);
    expectKernelsMatchReference(ops::grid_sample::kDef, {random(shape), grid}, args.encode(), 1e-5, "cpu/grid_sample");
  }
}

TEST(SamplingKernels, BoxesMayBeReversedOrOutside) {
  for (int trial = 0; trial < 12; ++trial) {
    const ops::RoiAlignArgs args{randomInt(1, 3), randomInt(1, 4), trial % 3, 0.5, trial % 2 == 0};
    const std::vector inputs{random({2, trial == 0 ? 1 : randomInt(2, 80), randomInt(1, 6), 9}),
                             random({5, 4}, DataType::FLOAT32, -6, 22), array<int64_t>({5}, {0, 1, 1, 0, 1})};
    expectKernelsMatchReference(ops::roi_align::kDef, inputs, args.encode(), 1e-5, "cpu/roi_align");
  }
  const NDArray image = random({1, 2, 3, 3});
  EXPECT_FAILS(evaluate(ops::roi_align::kDef, {image, random({1, 4}), array<int64_t>({1}, {1})}),
               "index 1 is out of range");
  EXPECT_FAILS(evaluate(ops::roi_align::kDef, {image, array({1, 4}, {0, 0, 1e30, 1}), array<int64_t>({1}, {0})}),
               "too large");
}

}  // namespace
}  // namespace sd::test
