// Spindle's turn in text_stream.py: runs texts one at a time through a BERT, and prints the times as JSON.
#include <chrono>
#include <cstdio>
#include <set>

#include "formats/array_files.h"
#include "formats/model_files.h"

namespace sd {
namespace {

/// `tokens` has a row for each text, padded with zeros.
std::vector<graph::NamedArrays> splitTexts(const NDArray& tokens) {
  std::vector<graph::NamedArrays> texts;
  for (int64_t row = 0; row < tokens.sizeAt(0); ++row) {
    int64_t length = 0;
    while (length < tokens.sizeAt(1) && tokens.e<int64_t>(row, length) != 0) ++length;
    const NDArray ids = tokens.slice(0, row, row + 1).slice(1, 0, length).dup();
    texts.push_back({{"input_ids", ids}, {"attention_mask", ids.like().assign(1)}, {"token_type_ids", ids.like()}});
  }
  return texts;
}

double runMs(const graph::Model& model, const graph::NamedArrays& text) {
  const auto start = std::chrono::steady_clock::now();
  model.run(text);
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
}

/// The time of each length's first run over that of its second, less 1.
double newShapeCost(const graph::Model& model, const std::vector<graph::NamedArrays>& texts) {
  model.run(texts.front());
  std::set<int64_t> seen{texts.front().at("input_ids").lengthOf()};
  double first = 0;
  double second = 0;
  for (const graph::NamedArrays& text : texts) {
    if (!seen.insert(text.at("input_ids").lengthOf()).second) continue;
    first += runMs(model, text);
    second += runMs(model, text);
  }
  return first / second - 1;
}

void takeTurn(const char* modelPath, const char* tokensPath, const char* outputPath) {
  const std::vector<graph::NamedArrays> texts = splitTexts(formats::loadArray(tokensPath));
  const graph::Model model = formats::loadModel(modelPath);
  formats::saveArray(model.run(texts.front()).at(model.outputNames().front()), outputPath);
  double total = 0;
  for (const graph::NamedArrays& text : texts) total += runMs(model, text);
  std::printf("{\"total_ms\": %.2f, \"new_shape_cost\": %.4f}\n", total,
              newShapeCost(formats::loadModel(modelPath), texts));
}

}  // namespace
}  // namespace sd

// NOLINTNEXTLINE(bugprone-exception-escape): a failure may end this program
int main(int argc, char** argv) {
  if (argc != 4) {
    std::fputs("usage: spindle_text_stream MODEL TOKENS.npy FIRST_OUTPUT.npy\n", stderr);
    return 2;
  }
  sd::takeTurn(argv[1], argv[2], argv[3]);
}
