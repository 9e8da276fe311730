#include "fuzz/exercise.h"

#include <cstring>
#include <random>

#include "array/memory_use.h"
#include "array/ndarray_factory.h"
#include "formats/model_files.h"
#include "formats/ncnn/ncnn.h"
#include "formats/npy.h"
#include "formats/samediff/samediff.h"
#include "formats/sdfb/hash.h"
#include "formats/sdfb/sdfb.h"
#include "graph/usual_shape.h"

namespace sd::test {
namespace {

// A valid model may ask for any amount of work. These keep it short.
constexpr int64_t kMostBytes = 16 << 20;
constexpr int64_t kMostInputElements = 1 << 16;
constexpr std::chrono::milliseconds kLongestRun{200};

graph::Graph load(std::string bytes) {
  const std::string_view reader = readerOf(bytes);
  if (reader == "ncnn") {
    const size_t end = bytes.find('\0');
    if (end == std::string::npos) return formats::loadNcnnGraphWithRandomWeights(bytes);
    return formats::loadNcnnGraph(bytes.substr(0, end), std::as_bytes(std::span(bytes).subspan(end + 1)));
  }
  if (reader == "sdfb") {
    uint32_t size = 0;
    std::memcpy(&size, bytes.data(), sizeof size);
    if (const size_t end = size + sizeof size; end + sizeof(uint64_t) <= bytes.size()) {
      const uint64_t hash = formats::sdfb::hash(std::string_view(bytes).substr(0, end));
      std::memcpy(&bytes[end], &hash, sizeof hash);
    }
  }
  return formats::loadGraph(std::as_bytes(std::span(bytes)));
}

NDArray draw(const graph::ValueType& type, std::minstd_rand& random) {
  Shape shape;
  for (const graph::Dim& dim : type.dims.value_or(std::vector<graph::Dim>{2, 3})) {
    shape.push_back(graph::usualSize(dim).value_or(1 + random() % 4));
  }
  checkShape(shape);
  if (TensorType{type.dtype, shape}.length() > kMostInputElements) throw badShape("the input is large");
  NDArray values = NDArray::allocate({DataType::FLOAT32, shape});
  // Mostly numbers that serve as indices and sizes, and now and then wild ones.
  constexpr float kWild[] = {-1, -3, 0.3F, 1e9F, -1e9F, 9e18F, -1e30F, INFINITY, NAN};
  const bool isWild = random() % 4 == 0;
  std::generate_n(values.bufferAsT<float>(), values.lengthOf(), [&] {
    return isWild && random() % 3 == 0 ? kWild[random() % std::size(kWild)] : static_cast<float>(random() % 3);
  });
  values = isObject(type.dtype) ? NDArrayFactory::strings(shape, std::vector<std::string>(values.lengthOf(), "a b"))
                                : values.cast(type.dtype);
  return type.isSequence ? NDArrayFactory::sequence(type.dtype, {values, values}) : values;
}

void run(std::string_view bytes) {
  if (readerOf(bytes) == "npy") {
    toString(formats::decodeNpy(bytes).dup('c'));
    return;
  }
  // From the size, so that most changes to a file keep its inputs and its instruction set.
  std::minstd_rand random(bytes.size());
  const std::span<const Isa> isas = availableIsas();
  const graph::Model model(load(std::string(bytes)), {.kernels = {.threads = 1, .isa = isas[random() % isas.size()]}});
  graph::NamedArrays inputs;
  for (const graph::ModelInput& input : model.inputs()) {
    if (!input.hasDefault) inputs[input.name] = draw(input.type, random);
  }
  model.run(inputs, {.deadline = std::chrono::steady_clock::now() + kLongestRun});
}

}  // namespace

std::string_view readerOf(std::string_view bytes) {
  if (bytes.starts_with(formats::kNpyMagic)) return "npy";
  if (formats::sdfb::recognizes(bytes)) return "sdfb";
  if (formats::ncnn::recognizes(bytes)) return "ncnn";
  return formats::samediff::recognizes(bytes) ? "samediff" : "onnx";
}

bool exercise(std::string_view bytes) {
  const int64_t limit = setMemoryLimit(allocatedBytes() + kMostBytes);
  bool ran = true;
  try {
    run(bytes);
  } catch (const Error&) {
    ran = false;
  }
  setMemoryLimit(limit);
  return ran;
}

}  // namespace sd::test
