#include "cases.h"

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <random>
#include <sstream>

#include "array/ndarray_factory.h"

namespace sd::bench {
namespace {

const std::vector<Product> kShapes = {
    // Small squares
    {4, 4, 4},
    {8, 8, 8},
    {16, 16, 16},
    {32, 32, 32},
    {64, 64, 64},
    {128, 128, 128},
    {48, 48, 48, "cfc"},
    // A matrix and a vector
    {1, 256, 256},
    {1, 1024, 1024},
    {1, 2048, 1000, "cfc"},
    {256, 256, 1},
    {2048, 512, 1},
    {1024, 1024, 1, "fcc"},
    // Few rows or few columns
    {4, 1024, 1024},
    {16, 384, 1536},
    {8, 768, 768, "cfc"},
    {4096, 64, 8},
    {10000, 32, 32},
    {2048, 512, 3},
    // A short or a long sum
    {512, 1, 512},
    {1024, 4, 256},
    {256, 16, 256, "cfc"},
    {16, 8192, 16},
    {64, 4096, 64, "fcc"},
    // Odd sizes
    {7, 13, 5},
    {31, 37, 41},
    {97, 101, 103, "fcc"},
    {197, 64, 197, "cfc"},
    {257, 263, 269},
    {49, 577, 331, "ffc"}};

std::vector<Case> productCases(const std::vector<Product>& products) {
  std::vector<Case> cases;
  cases.reserve(products.size());
  for (const Product& p : products) {
    cases.push_back({formatText("{}x{}x{} {}", p.m, p.k, p.n, p.orders), p, 2.0 * p.m * p.k * p.n, p.m * p.n});
  }
  return cases;
}

std::vector<Case> quantizedCases() {
  const QuantizedProduct shapes[] = {{512, 2048, 512}, {1024, 1024, 1024}, {128, 384, 1536},
                                     {257, 263, 269},  {3136, 64, 64},     {32, 32, 32},
                                     {16, 768, 768},   {1, 1024, 1024},    {2048, 512, 1}};
  std::vector<Case> cases;
  for (QuantizedProduct p : shapes) {
    for (const bool constant : {false, true}) {
      p.constant = constant;
      cases.push_back({formatText("{}x{}x{} u8{}", p.m, p.k, p.n, constant ? ", constant y" : ""), p,
                       2.0 * p.m * p.k * p.n, p.m * p.n});
    }
  }
  return cases;
}

std::vector<Case> convolutionCases() {
  const char* folder = std::getenv("SPINDLE_TEST_DATA");
  const std::string path = std::string(folder != nullptr ? folder : "../shared/data") + "/conv_shapes.csv";
  std::ifstream file(path);
  std::string line;
  if (!std::getline(file, line)) throw badFile("cannot read {}; SPINDLE_TEST_DATA names its folder", path);
  std::vector<Case> cases;
  while (std::getline(file, line)) {
    std::ranges::replace(line, ',', ' ');
    std::istringstream fields(line);
    std::string network;
    Convolution c{};
    if (!(fields >> network >> c.height >> c.width >> c.kernelHeight >> c.kernelWidth >> c.padHeight >> c.padWidth >>
          c.stride >> c.dilation >> c.inChannels >> c.outChannels)) {
      throw badFile("{}: cannot read the row '{}'", path, line);
    }
    const int64_t outputs = c.outHeight() * c.outWidth() * c.outChannels;
    cases.push_back({formatText("{} {}x{} k{}x{} s{} d{} c{}-{}", network, c.height, c.width, c.kernelHeight,
                                c.kernelWidth, c.stride, c.dilation, c.inChannels, c.outChannels),
                     c, 2.0 * outputs * c.kernelHeight * c.kernelWidth * c.inChannels, outputs});
  }
  return cases;
}

}  // namespace

std::vector<Case> casesOf(const std::string& section) {
  if (section == "shapes") return productCases(kShapes);
  if (section == "int8") return quantizedCases();
  if (section == "conv") return convolutionCases();
  std::vector<Product> products;
  for (const char* orders : {"ccc", "fff", "cfc", "fcc", "ffc", "ccf", "cff", "fcf"}) {
    products.push_back({512, 2048, 512, orders});
  }
  return productCases(products);
}

std::vector<NDArray> inputsOf(const Case& item) {
  std::minstd_rand engine;
  const auto random = [&](const Shape& shape, char order = 'c') {
    NDArray array = NDArray::allocate({DataType::FLOAT32, shape}, order);
    std::generate_n(array.bufferAsT<float>(), array.lengthOf(),
                    [&] { return static_cast<float>(engine()) * 0x1p-30f - 1; });
    return array;
  };
  if (const auto* p = std::get_if<Product>(&item.work)) {
    return {random({p->m, p->k}, p->orders[0]), random({p->k, p->n}, p->orders[1])};
  }
  if (const auto* p = std::get_if<QuantizedProduct>(&item.work)) {
    const auto bytes = [&](int64_t rows) {
      NDArray array = NDArray::allocate({DataType::UINT8, {rows, p->k}});
      std::generate_n(array.bufferAsT<uint8_t>(), array.lengthOf(), [&] { return engine() >> 8; });
      return array;
    };
    return {bytes(p->m), bytes(p->n)};
  }
  const auto& c = std::get<Convolution>(item.work);
  return {random({1, c.height, c.width, c.inChannels}),
          random({c.outChannels, c.kernelHeight, c.kernelWidth, c.inChannels}), random({c.outChannels})};
}

NDArray outputOf(const Case& item) {
  if (const auto* p = std::get_if<Product>(&item.work))
    return NDArrayFactory::create<float>(p->orders[2], {p->m, p->n});
  if (const auto* p = std::get_if<QuantizedProduct>(&item.work))
    return NDArrayFactory::create<int32_t>('c', {p->m, p->n});
  const auto& c = std::get<Convolution>(item.work);
  return NDArrayFactory::create<float>('c', {1, c.outHeight(), c.outWidth(), c.outChannels});
}

}  // namespace sd::bench
