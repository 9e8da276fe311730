#include <cmath>
#include <numbers>

#include "formats/onnx/term.h"
#include "ops/declarable/signal.h"
#include "ops/declarable/unary.h"

namespace sd::formats::onnx {
namespace {

void dft(NodeReader& node) {
  const int64_t axis = node.opset() < 20 ? node.integer("axis", 1) : -2;
  node.finish(ops::dft::kDef, node.inputs(), {.iArgs = {axis}, .bArgs = {node.flag("inverse"), node.flag("onesided")}});
}

void stft(NodeReader& node) {
  const Term given = input(node, 0);
  // Some exporters leave out a real signal's last axis.
  const Term signal = given.reshape({given.sizes(0, 2), given.sizes(2).product()});
  const Term window = optionalInput(node, 2);
  Term length = optionalInput(node, 3);
  if (!length) length = window ? window.size(0) : signal.size(1);
  const Term frames = signal.apply<ops::frames>({length, input(node, 1)});
  (window ? frames * window.expand({1}) : frames)
      .apply<ops::dft>({}, {.bArgs = {/*inverse=*/false, node.flag("onesided", true)}})
      .output();
}

void outputAsStated(NodeReader& node, Term result) {
  result.cast(typeAttribute(node, "output_datatype").value_or(DataType::FLOAT32)).output();
}

void cosineWindow(NodeReader& node, double level, double first, double second = 0) {
  const Term size = input(node, 0).cast(DataType::DOUBLE);
  const Term period = node.flag("periodic", true) ? size : size - 1;
  const Term angle = size.count() * (2 * std::numbers::pi) / period.max(size.scalar(1));
  outputAsStated(node, level - first * angle.apply<ops::cos>() + second * (2 * angle).apply<ops::cos>());
}

void hannWindow(NodeReader& node) { cosineWindow(node, 0.5, 0.5); }
void hammingWindow(NodeReader& node) { cosineWindow(node, 25.0 / 46, 21.0 / 46); }
void blackmanWindow(NodeReader& node) { cosineWindow(node, 0.42, 0.5, 0.08); }

// Triangles whose corners are evenly spaced in log(1 + f / 700), and rounded down to whole frequency bins.
void melWeightMatrix(NodeReader& node) {
  const auto number = [&](size_t i) { return input(node, i).cast(DataType::DOUBLE).reshape({}); };
  const auto mel = [&](size_t i) { return (1 + number(i) / 700).apply<ops::log>(); };
  const Term corners = number(0) + 2;
  const Term low = mel(3);
  const Term hertz = 700 * ((low + corners.count() * (mel(4) - low) / corners).apply<ops::exp>() - 1);
  const Term edges = ((number(1) + 1) * hertz / number(2)).apply<ops::floor>();
  const Term left = edges.slice(0, 0, -2);
  const Term peak = edges.slice(0, 1, -1);
  const Term right = edges.slice(0, 2);
  const Term bin = ((number(1) / 2).apply<ops::floor>() + 1).count().expand({1});
  const Term slope = (bin < peak).choose((bin - left) / (peak - left), (right - bin) / (right - peak));
  outputAsStated(node, bin.equals(peak).choose(bin.scalar(1), slope.max(bin.scalar(0))));
}

constexpr Translator kTranslators[] = {
    {"BlackmanWindow", blackmanWindow},   {"DFT", dft},   {"HammingWindow", hammingWindow}, {"HannWindow", hannWindow},
    {"MelWeightMatrix", melWeightMatrix}, {"STFT", stft},
};

}  // namespace

std::span<const Translator> signalTranslators() { return kTranslators; }

}  // namespace sd::formats::onnx
