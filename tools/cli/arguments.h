#pragma once

#include <map>
#include <string>

#include "commands.h"
#include "graph/model.h"

// Options that several commands share. Each object is filled in while the command line is parsed.
namespace sd::cli {

/// Adds an option that takes NAME=VALUE and may be repeated with other names.
void addNamedOption(CLI::App& command, const std::string& flag, const std::string& valueName, const std::string& help,
                    const std::function<bool(const std::string& name, const std::string& value)>& store);

/// A whole number from 1 to `highest`.
CLI::Option* addCountOption(CLI::App& command, const std::string& flag, int& count, int highest,
                            const std::string& help);

void addModelArgument(CLI::App& command, std::string& path);

/// MODEL and --random-weights.
class ModelFile {
 public:
  void addOptions(CLI::App& command);

  const std::string& path() const { return path_; }
  graph::Graph loadGraph(int threads = 0) const;
  /// Says on standard error if the precision is not to be had.
  graph::Model loadModel(const graph::ModelOptions& options) const;

 private:
  std::string path_;
  bool hasRandomWeights_ = false;
};

/// --device, --precision, --threads, --helper and --no-helper
void addKernelOptions(CLI::App& command, graph::ModelOptions& options);

/// Where a model's inputs come from.
class InputOptions {
 public:
  /// --input NAME=FILE
  void addFileOption(CLI::App& command);
  /// --shape NAME=SIZES
  void addShapeOption(CLI::App& command);

  graph::NamedArrays load(const graph::Model& model) const;
  /// load(), and seeded random values for the other inputs that the model needs. A free axis has its usual size, or 1,
  /// unless
  /// --shape says otherwise.
  graph::NamedArrays loadOrDraw(const graph::Model& model, unsigned seed = 1) const;

 private:
  std::map<std::string, std::string> files_;
  std::map<std::string, Shape> shapes_;
};

}  // namespace sd::cli
