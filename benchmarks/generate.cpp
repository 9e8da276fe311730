// Spindle's turn at generating text in trained.py: greedy decoding, with the key/value cache fed back on each step.
#include <algorithm>
#include <chrono>
#include <cstdio>

#include "array/ndarray_factory.h"
#include "array/text.h"
#include "formats/array_files.h"
#include "formats/model_files.h"
#include "ops/declarable/reductions.h"

namespace sd {
namespace {

/// The model takes tokens and then the cache, and gives the last token's logits and then the longer cache.
std::vector<int64_t> generate(const graph::Model& model, std::vector<NDArray> values, int64_t count) {
  std::vector<int64_t> tokens;
  std::vector<const NDArray*> inputs(values.size());
  while (std::ssize(tokens) < count) {
    std::ranges::transform(values, inputs.begin(), [](const NDArray& value) { return &value; });
    values = model.run(inputs);
    tokens.push_back(ops::argmax().evaluate({values.data()})[0].e<int64_t>(0));
    values[0] = NDArrayFactory::create<int64_t>('c', {1, 1}, {tokens.back()});
  }
  return tokens;
}

void takeTurn(const char* modelPath, const std::string& inputPrefix, int64_t count) {
  const graph::Model model = formats::loadModel(modelPath);
  std::vector<NDArray> start;
  for (const graph::ModelInput& input : model.inputs())
    start.push_back(formats::loadArray(inputPrefix + input.name + ".npy"));
  generate(model, start, 2);
  const auto began = std::chrono::steady_clock::now();
  const std::vector<int64_t> tokens = generate(model, start, count);
  const std::chrono::duration<double, std::milli> took = std::chrono::steady_clock::now() - began;
  std::printf("{\"median_ms\": %.3f, \"tokens\": %s}\n", took.count(),
              formatText("{}", Shape(tokens.begin(), tokens.end())).c_str());
}

}  // namespace
}  // namespace sd

// NOLINTNEXTLINE(bugprone-exception-escape): a failure may end this program
int main(int argc, char** argv) {
  if (argc != 4) {
    std::fputs("usage: spindle_generate MODEL INPUT_FILE_PREFIX TOKENS\n", stderr);
    return 2;
  }
  sd::takeTurn(argv[1], argv[2], std::stoll(argv[3]));
}
