#include "formats/sample_files.h"

#include <algorithm>

#include "formats/array_files.h"

namespace sd::formats {
namespace {

namespace fs = std::filesystem;
using Inputs = std::vector<const graph::Value*>;

std::vector<fs::path> arrayFilesIn(const fs::path& folder) {
  std::vector<fs::path> paths;
  std::error_code error;
  for (fs::recursive_directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error)) {
    const fs::path& path = entry->path();
    const std::string name = path.filename();
    const bool isArray = path.extension() == ".npy" || (path.extension() == ".pb" && !name.starts_with("output_"));
    if (isArray && !name.starts_with('.')) paths.push_back(path);
  }
  if (error) throw badFile("{}: {}", folder.native(), error.message());
  std::ranges::sort(paths);
  return paths;
}

// The input that a file is for, and what is left of its path without the part that says so.
std::pair<const graph::Value*, std::string> classify(const fs::path& path, const Inputs& required, const Inputs& all) {
  std::string key = fs::path(path).replace_extension();
  const graph::Value* longest = nullptr;
  for (const graph::Value* input : all) {
    if (key.find(input->name) != std::string::npos &&
        (longest == nullptr || input->name.size() > longest->name.size())) {
      longest = input;
    }
  }
  for (size_t i = 0; i < required.size(); ++i) {
    if (path.filename() == formatText("input_{}.pb", i) && required.size() > 1)
      return {required[i], path.parent_path()};
  }
  if (required.size() == 1 && (longest == nullptr || all.size() == 1)) return {required[0], key};
  if (longest != nullptr) key.erase(key.rfind(longest->name), longest->name.size());
  return {longest, key};
}

}  // namespace

std::vector<graph::NamedArrays> loadSamples(const fs::path& folder, const graph::Graph& graph) {
  Inputs all;
  Inputs required;
  std::vector<std::string> names;
  for (const graph::ValueId id : graph.inputs()) {
    all.push_back(&graph.values()[id]);
    if (all.back()->constant) continue;
    required.push_back(all.back());
    names.push_back(all.back()->name);
  }
  std::map<std::string, size_t> byKey;
  std::vector<graph::NamedArrays> samples;
  std::vector<fs::path> firstFiles;
  for (const fs::path& path : arrayFilesIn(folder)) {
    const auto [input, key] =
        classify(path.lexically_relative(folder), required, required.size() == 1 ? required : all);
    if (input == nullptr) throw badArgument("{}: the path names none of the inputs {}", path.native(), names);
    const size_t index = byKey.try_emplace(required.size() == 1 ? path.native() : key, samples.size()).first->second;
    if (index == samples.size()) firstFiles.push_back(path);
    samples.resize(firstFiles.size());
    const graph::InputType type = input->input.value_or(graph::InputType{});
    const NDArray array = loadArray(path, type);
    try {
      type.check(input->name, array);
    } catch (const Error& error) {
      throw error.within(path.native());
    }
    if (!samples[index].emplace(input->name, array).second) {
      throw badArgument("{}: its sample has a file for '{}' already", path.native(), input->name);
    }
  }
  if (samples.empty()) throw badArgument("{}: there are no .npy or .pb files", folder.native());
  for (size_t i = 0; i < samples.size(); ++i) {
    for (const std::string& name : names) {
      if (!samples[i].contains(name))
        throw badArgument("{}: its sample has no file for '{}'", firstFiles[i].native(), name);
    }
  }
  return samples;
}

}  // namespace sd::formats
