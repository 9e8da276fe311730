#include <cmath>
#include <filesystem>

#include "arguments.h"
#include "formats/array_files.h"
#include "formats/model_files.h"
#include "terminal.h"

namespace sd::cli {
namespace {
namespace fs = std::filesystem;

constexpr std::string_view kModelFile = "model.onnx";

std::vector<fs::path> sortedEntries(const fs::path& folder) {
  std::vector<fs::path> entries(fs::directory_iterator(folder), {});
  std::ranges::sort(entries);
  return entries;
}

/// `folder` if it holds a model, and otherwise those below it that do.
void findCases(const fs::path& folder, std::vector<fs::path>& cases) {
  if (fs::exists(folder / kModelFile)) return cases.push_back(folder);
  for (const fs::path& entry : sortedEntries(folder)) {
    if (fs::is_directory(entry) && !fs::is_symlink(entry)) findCases(entry, cases);
  }
}

/// KIND_0.pb, KIND_1.pb and so on.
std::vector<fs::path> numberedFiles(const fs::path& dataSet, std::string_view kind) {
  std::vector<fs::path> files;
  const auto next = [&] { return dataSet / formatText("{}_{}.pb", kind, files.size()); };
  while (fs::exists(next())) files.push_back(next());
  return files;
}

class CheckCommand {
 public:
  explicit CheckCommand(CLI::App& command) {
    command.add_option("DIR", folders_, "A folder with model.onnx and test_data_set_*, or one above many")
        ->required()
        ->type_name("");
    command.add_option("--rtol", relative_, "Relative tolerance for floats")->capture_default_str();
    command.add_option("--atol", absolute_, "Absolute tolerance for floats")->capture_default_str();
    addKernelOptions(command, options_);
  }

  void run() const {
    std::vector<fs::path> cases;
    for (const std::string& folder : folders_) {
      if (!fs::is_directory(folder)) throw badFile("{}: there is no such folder", folder);
      const size_t before = cases.size();
      findCases(folder, cases);
      if (cases.size() == before) throw badFile("{}: no {} lies in or below it", folder, kModelFile);
    }
    size_t failed = 0;
    size_t refused = 0;
    for (const fs::path& folder : cases) {
      try {
        check(folder);
        printLine("PASS {}", folder.native());
      } catch (const Error& error) {
        const bool isRefusal = error.kind() == ErrorKind::Unsupported;
        ++(isRefusal ? refused : failed);
        printLine("{} {}: {}", isRefusal ? "UNSUPPORTED" : "FAIL", folder.native(), error.what());
      }
      std::cout.flush();
    }
    printLine("{} passed, {} failed, {} unsupported", cases.size() - failed - refused, failed, refused);
    if (failed + refused != 0) throw badArgument("{} of {} cases did not pass", failed + refused, cases.size());
  }

 private:
  void check(const fs::path& folder) const {
    const graph::Model model = formats::loadModel(folder / kModelFile, options_);
    std::vector<fs::path> dataSets = sortedEntries(folder);
    std::erase_if(dataSets,
                  [](const fs::path& entry) { return !entry.filename().native().starts_with("test_data_set_"); });
    if (dataSets.empty()) throw badFile("it has no test_data_set_* folder");
    for (const fs::path& dataSet : dataSets) {
      const graph::NamedArrays results = model.run(nameInputs(model, numberedFiles(dataSet, "input")));
      const std::vector<fs::path> expected = numberedFiles(dataSet, "output");
      const std::vector<std::string>& names = model.outputNames();
      if (expected.size() != names.size()) {
        throw badFile("{} has {} outputs, and the model {}", dataSet.filename().native(), expected.size(),
                      names.size());
      }
      for (size_t i = 0; i < names.size(); ++i) {
        const NDArray& result = results.at(names[i]);
        const graph::ValueType evident{.isSequence = result.isSequence(), .isOptional = result.isNone()};
        compare(names[i], result, formats::loadArray(expected[i], model.outputs()[i].type.value_or(evident)));
      }
    }
  }

  /// The files stand for all of the model's inputs, or else for those without a default.
  static graph::NamedArrays nameInputs(const graph::Model& model, const std::vector<fs::path>& files) {
    std::vector<graph::ModelInput> inputs = model.inputs();
    if (files.size() != inputs.size()) std::erase_if(inputs, [](const auto& input) { return input.hasDefault; });
    if (files.size() != inputs.size())
      throw badFile("there are {} input files for {} inputs", files.size(), inputs.size());
    graph::NamedArrays named;
    for (size_t i = 0; i < files.size(); ++i) named[inputs[i].name] = formats::loadArray(files[i], inputs[i].type);
    return named;
  }

  void compare(const std::string& name, const NDArray& actual, const NDArray& expected) const {
    const TensorType& type = expected.desc();
    if (TensorType(actual.desc()) != type)
      throw badShape("output '{}' is {}, not {}", name, TensorType(actual.desc()), type);
    if (expected.isSequence()) return compareItems(name, actual.items(), expected.items());
    if (expected.isNone()) return;
    const int64_t index = firstMismatch(actual, expected);
    if (index == type.length()) return;
    const auto textAt = [&](const NDArray& array) {
      return type.dtype == DataType::UTF8 ? formatText("'{}'", array.stringAt(index)) : toText(array.e<double>(index));
    };
    throw badArgument("output '{}' has {} at index {}, not {}", name, textAt(actual), index, textAt(expected));
  }

  void compareItems(const std::string& name, std::span<const NDArray> actual, std::span<const NDArray> expected) const {
    if (actual.size() != expected.size()) {
      throw badShape("output '{}' has {} items, not {}", name, actual.size(), expected.size());
    }
    for (size_t i = 0; i < actual.size(); ++i) compare(formatText("{}[{}]", name, i), actual[i], expected[i]);
  }

  int64_t firstMismatch(const NDArray& actual, const NDArray& expected) const {
    const DataType type = expected.dataType();
    if (type == DataType::UTF8) return firstMismatch(actual.toStrings(), expected.toStrings(), std::equal_to());
    if (isFloating(type) || isNarrow(type)) {
      return firstMismatch(actual.toVector<double>(), expected.toVector<double>(),
                           [&](double a, double e) { return isClose(a, e); });
    }
    return firstMismatch(actual.toVector<int64_t>(), expected.toVector<int64_t>(), std::equal_to());
  }

  template <typename T, typename Same>
  static int64_t firstMismatch(const std::vector<T>& ours, const std::vector<T>& theirs, const Same& same) {
    return std::ranges::mismatch(ours, theirs, same).in1 - ours.begin();
  }

  bool isClose(double actual, double expected) const {
    if (!std::isfinite(expected)) return actual == expected || (std::isnan(actual) && std::isnan(expected));
    return std::abs(actual - expected) <= absolute_ + relative_ * std::abs(expected);
  }

  std::vector<std::string> folders_;
  graph::ModelOptions options_;
  // The tolerances of ONNX's own test suite.
  double relative_ = 1e-3;
  double absolute_ = 1e-7;
};

}  // namespace

void addCheckCommand(CLI::App& app) {
  addCommand<CheckCommand>(app, "check", "Compare results with those in ONNX test folders");
}

}  // namespace sd::cli
