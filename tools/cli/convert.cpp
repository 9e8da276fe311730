#include "arguments.h"
#include "formats/model_files.h"

namespace sd::cli {
namespace {

class ConvertCommand {
 public:
  explicit ConvertCommand(CLI::App& command) {
    file_.addOptions(command);
    command.add_option("OUT", target_, "The .sdfb file to write")->required()->type_name("");
    const auto prepack = command.add_flag("--prepack", prepack_, "Also store weights as this CPU's kernels read them");
    inputs_.addShapeOption(command);
    command.get_option("--shape")->needs(prepack);
    addKernelOptions(command, options_);
  }

  void run() const {
    // Saving over the ONNX original would lose what .sdfb does not keep.
    std::error_code missing;
    if (target_.extension() != ".sdfb" && std::filesystem::equivalent(file_.path(), target_, missing)) {
      throw badArgument("{}: OUT is the model itself; name a new .sdfb file", target_.native());
    }
    const graph::Graph graph = file_.loadGraph(options_.kernels.threads);
    if (!prepack_) return formats::saveGraph(graph, target_);
    const graph::Model model(graph, options_);
    model.prepare(inputs_.loadOrDraw(model));
    formats::saveGraph(graph, target_, model.packedWeights());
  }

 private:
  ModelFile file_;
  std::filesystem::path target_;
  graph::ModelOptions options_;
  InputOptions inputs_;
  bool prepack_ = false;
};

}  // namespace

void addConvertCommand(CLI::App& app) { addCommand<ConvertCommand>(app, "convert", "Save a model as .sdfb"); }

}  // namespace sd::cli
