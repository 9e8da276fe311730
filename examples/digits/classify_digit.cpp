// Loads a model, runs it on one 8 x 8 image of a handwritten digit, and prints what it sees.
#include <algorithm>
#include <iostream>

#include "formats/array_files.h"
#include "formats/model_files.h"

static void draw(const sd::NDArray& image) {
  constexpr std::string_view kShades = " .:+#";
  for (int64_t row = 0; row < image.sizeAt(-2); ++row) {
    for (int64_t column = 0; column < image.sizeAt(-1); ++column) {
      const float ink = std::clamp(image.e<float>(0, 0, row, column), 0.0F, 1.0F);
      std::cout << std::string(2, kShades[static_cast<size_t>(ink * (kShades.size() - 1))]);
    }
    std::cout << '\n';
  }
}

// NOLINTNEXTLINE(bugprone-exception-escape): sd::Error covers every failure that bad input can cause
int main(int argc, char** argv) {
  if (argc != 3) {
    std::cerr << "usage: classify_digit MODEL IMAGE.npy\n";
    return 2;
  }
  try {
    const sd::graph::Model model = sd::formats::loadModel(argv[1]);
    const sd::NDArray image = sd::formats::loadArray(argv[2]);
    const auto probabilities = model.run({{"image", image}}).at("probabilities").toVector<float>();

    draw(image);
    const auto best = std::ranges::max_element(probabilities);
    std::cout << "Prediction: " << best - probabilities.begin() << " (probability " << *best << ")\n";
  } catch (const sd::Error& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
