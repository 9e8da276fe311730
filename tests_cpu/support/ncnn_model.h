#pragma once

#include "formats/model_files.h"
#include "graph/usual_shape.h"
#include "support/arrays.h"
#include "support/files.h"

namespace sd::test {

/// Builds the bytes of a .bin.
struct NcnnWeights {
  std::string bytes;

  template <typename T>
  NcnnWeights& padded(const std::vector<T>& values) {
    bytes.append(reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T));
    bytes.resize(roundUp(std::ssize(bytes), 4), '\x7f');
    return *this;
  }
  NcnnWeights& tag(uint32_t number) { return padded<uint32_t>({number}); }
  NcnnWeights& raw(const std::vector<float>& values) { return padded(values); }
  NcnnWeights& tagged(const std::vector<float>& values) { return tag(0).raw(values); }
  NcnnWeights& int8(const std::vector<int8_t>& values) { return tag(0x000D4B38).padded(values); }
};

inline graph::Graph loadNcnn(std::string_view param, std::string_view weights = {}) {
  keepAsSeed(std::string(param) + '\0' + std::string(weights));
  return formats::loadNcnnGraph(param, std::as_bytes(std::span(weights)));
}

/// The one result of a layer, which must be the same whether or not the file states its inputs' ranks.
inline NDArray runNcnnLayer(std::string_view type, std::string_view parameters, const std::vector<NDArray>& inputs,
                            const NcnnWeights& weights = {}) {
  constexpr std::string_view kSizes[] = {"", "0=1", "0=1 1=1", "0=1 1=1 2=1", "0=1 1=1 11=1 2=1"};
  std::vector<NDArray> results;
  for (const bool statesRanks : {true, false}) {
    std::string text = formatText("7767517\n{} {}\n", inputs.size() + 1, inputs.size() + 1);
    std::string names;
    graph::NamedArrays feed;
    for (size_t i = 0; i < inputs.size(); ++i) {
      text += formatText("Input in 0 1 x{} {}\n", i, kSizes[statesRanks ? inputs[i].rankOf() : 0]);
      names += formatText("x{} ", i);
      feed[formatText("x{}", i)] = inputs[i];
    }
    text += formatText("{} layer {} 1 {}y {}\n", type, inputs.size(), names, parameters);
    results.push_back(graph::Model(loadNcnn(text, weights.bytes)).run(feed).at("y"));
  }
  EXPECT_ARRAY_NEAR(results[1], results[0], 1e-6) << type << ' ' << parameters;
  return results[0];
}

/// The one benchmark graph that states no size takes 384 x 384.
inline Shape usualImageShape(const graph::Model& model) {
  Shape shape;
  for (const graph::Dim& dim : model.inputs()[0].type.dims.value_or(std::vector<graph::Dim>{3, 384, 384})) {
    shape.push_back(graph::usualSize(dim).value_or(1));
  }
  return shape;
}

}  // namespace sd::test
