#include "graph/quantize.h"

#include "formats/sample_files.h"
#include "handles.h"
#include "spindle_quantize.h"

using namespace sd;
using namespace sd::c;

struct spindle_quantized : graph::QuantizeResult {};

static graph::QuantizeOptions converted(const spindle_quantize_options* given) {
  graph::QuantizeOptions options;
  if (given == nullptr) return options;
  options.maxError = given->max_error;
  options.kernels.threads = given->threads;
  if (given->progress == nullptr) return options;
  options.progress = [report = given->progress, context = given->context](std::string_view phase, int64_t done,
                                                                          int64_t total) {
    if (!report(std::string(phase).c_str(), done, total, context)) {
      throw Error(ErrorKind::Cancelled, "quantizing was cancelled");
    }
  };
  return options;
}

spindle_status spindle_quantize(const spindle_graph* graph, const spindle_sample* samples, size_t count,
                                const spindle_quantize_options* options, spindle_quantized** out) {
  return produce(out, [&] {
    std::vector<graph::NamedArrays> named;
    for (const spindle_sample& sample : listOf(samples, count, "samples")) {
      named.push_back(namedArrays(sample.inputs, sample.count));
    }
    return new spindle_quantized{graph::quantize(required(graph, "graph"), named, converted(options))};
  });
}

spindle_status spindle_quantize_with_folder(const spindle_graph* graph, const char* folder,
                                            const spindle_quantize_options* options, spindle_quantized** out) {
  return produce(out, [&] {
    const auto samples = formats::loadSamples(requiredText(folder, "folder"), required(graph, "graph"));
    return new spindle_quantized{graph::quantize(*graph, samples, converted(options))};
  });
}

void spindle_quantized_release(spindle_quantized* result) { delete result; }

spindle_status spindle_quantized_graph(const spindle_quantized* result, spindle_graph** out) {
  return produce(out, [&] { return new spindle_graph{required(result, "result").graph}; });
}

double spindle_quantized_error(const spindle_quantized* result) { return result != nullptr ? result->error : 0; }
double spindle_quantized_speed_up(const spindle_quantized* result) { return result != nullptr ? result->speedUp : 0; }

size_t spindle_quantized_layer_count(const spindle_quantized* result) {
  return result != nullptr ? result->layers.size() : 0;
}

spindle_status spindle_quantized_layer_at(const spindle_quantized* result, size_t index, spindle_layer_info* info) {
  return produce(info, [&] {
    const auto& layer = entryAt<graph::QuantizedLayer>(required(result, "result").layers, index);
    // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): it views a whole literal
    return spindle_layer_info{layer.name.c_str(), toString(layer.precision).data(), layer.sensitivity};
  });
}
