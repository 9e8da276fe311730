// Times the packing op beside memcpy, for every pair of packs and types.
// Usage: spindle_packing [SHAPE...], each shape in scalars, such as 256,56,56. SPINDLE_THREADS sets the threads.

#include "ops/declarable/packing.h"

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstring>
#include <iostream>
#include <sstream>

#include "array/ndarray_factory.h"
#include "execution/thread_pool.h"

namespace sd {
namespace {

constexpr int64_t kPacks[] = {1, 4, 8, 16};

double secondsPerRun(FunctionRef<void()> run, int64_t runs) {
  run();
  const auto start = std::chrono::steady_clock::now();
  for (int64_t i = 0; i < runs; ++i) run();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() / runs;
}

struct Speed {
  double shareOfCopy;
  double bytesPerSecond;
};

// The copy reads and writes as many bytes in all as the op, on the same threads. The two take turns.
Speed measure(const NDArray& x, const ops::PackingArgs& args) {
  NDArray y = ops::packing().evaluate({&x}, args.encode())[0];
  graph::Context context;
  context.setInputArray(0, &x);
  context.setOutputArray(0, &y);
  context.setArguments(args.encode());
  const int64_t bytes = (x.desc().bytes() + y.desc().bytes()) / 2;
  const NDArray from = NDArray::allocate({DataType::UINT8, {bytes}}).assign(1);
  const NDArray to = from.dup();
  const int threads = ThreadPool::instance().size();
  const auto copy = [&] {
    parallelFor(threads, threads, [&](int64_t part, int) {
      const int64_t first = bytes * part / threads;
      std::memcpy(to.buffer() + first, from.buffer() + first, bytes * (part + 1) / threads - first);
    });
  };
  const int64_t runs = ceilDiv(16 << 20, bytes);
  std::array<Speed, 7> rounds{};
  for (Speed& round : rounds) {
    const double seconds = secondsPerRun([&] { ops::packing().execute(&context); }, runs);
    round = {secondsPerRun(copy, runs) / seconds, 2 * bytes / seconds};
  }
  std::ranges::sort(rounds, {}, &Speed::shareOfCopy);
  return rounds[rounds.size() / 2];
}

void printRow(const Shape& shape, DataType from, DataType to) {
  const NDArray plain = NDArrayFactory::linspace(-100, 100, elementCount(shape), from).reshape(shape);
  std::printf("%-22s %-4s %5.1f", toString(plain.desc()).c_str(), std::string(toString(to)).c_str(),
              plain.desc().bytes() / 1e6);
  double slowest = 1e99;
  for (const int64_t inputPack : kPacks) {
    const NDArray x = ops::packing().evaluate({&plain}, ops::PackingArgs{inputPack, true}.encode())[0];
    for (const int64_t outputPack : kPacks) {
      if (outputPack == inputPack) continue;
      const Speed speed = measure(x, {outputPack, true, inputPack, to});
      std::printf(" %5.0f", 100 * speed.shareOfCopy);
      slowest = std::min(slowest, speed.bytesPerSecond);
    }
  }
  std::printf(" %9.0f\n", slowest / 1e9);
}

Shape parseShape(const std::string& text) {
  Shape shape;
  std::istringstream sizes(text);
  for (std::string size; std::getline(sizes, size, ',');) shape.push_back(std::stoll(size));
  checkShape(shape);
  if (elementCount(shape) == 0) throw badShape("{} is empty", shape);
  return shape;
}

}  // namespace
}  // namespace sd

int main(int argc, char** argv) try {
  using enum sd::DataType;
  std::vector<std::string> shapes(argv + 1, argv + argc);
  if (shapes.empty()) shapes = {"96,56,56", "256,64,64", "1023,33,33", "32,9,150,150"};
  std::printf("Percent of memcpy's speed on %d threads, by packs\n%-22s %-4s %5s", sd::ThreadPool::instance().size(),
              "input", "to", "MB");
  for (const int64_t from : sd::kPacks) {
    for (const int64_t to : sd::kPacks) {
      if (from != to) std::printf(" %5s", sd::formatText("{}>{}", from, to).c_str());
    }
  }
  std::printf("  min GB/s\n");
  for (const std::string& shape : shapes) {
    for (const auto& [from, to] :
         {std::pair{FLOAT32, FLOAT32}, {HALF, HALF}, {INT8, INT8}, {FLOAT32, HALF}, {HALF, FLOAT32}}) {
      sd::printRow(sd::parseShape(shape), from, to);
    }
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
