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
std::vector<NDArray> loadNumbered(const fs::path& dataSet, std::string_view kind) {
  std::vector<NDArray> arrays;
  const auto next = [&] { return dataSet / formatText("{}_{}.pb", kind, arrays.size()); };
  while (fs::exists(next())) arrays.push_back(formats::loadArray(next()));
  return arrays;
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
      const graph::NamedArrays results = model.run(nameInputs(model, loadNumbered(dataSet, "input")));
      const std::vector<NDArray> expected = loadNumbered(dataSet, "output");
      const std::vector<std::string>& names = model.outputNames();
      if (expected.size() != names.size()) {
        throw badFile("{} has {} outputs, and the model {}", dataSet.filename().native(), expected.size(),
                      names.size());
      }
      for (size_t i = 0; i < names.size(); ++i) compare(names[i], results.at(names[i]), expected[i]);
    }
  }

  /// The files stand for all of the model's inputs, or else for those without a default.
  static graph::NamedArrays nameInputs(const graph::Model& model, const std::vector<NDArray>& arrays) {
    std::vector<graph::ModelInput> inputs = model.inputs();
    if (arrays.size() != inputs.size()) std::erase_if(inputs, [](const auto& input) { return input.hasDefault; });
    if (arrays.size() != inputs.size())
      throw badFile("there are {} input files for {} inputs", arrays.size(), inputs.size());
    graph::NamedArrays named;
    for (size_t i = 0; i < arrays.size(); ++i) named[inputs[i].name] = arrays[i];
    return named;
  }

  void compare(const std::string& name, const NDArray& actual, const NDArray& expected) const {
    const TensorType& type = expected.desc();
    if (TensorType(actual.desc()) != type)
      throw badShape("output '{}' is {}, not {}", name, TensorType(actual.desc()), type);
    const int64_t index =
        isFloating(type.dtype)
            ? firstMismatch<double>(actual, expected, [&](double a, double e) { return isClose(a, e); })
            : firstMismatch<int64_t>(actual, expected, std::equal_to());
    if (index == type.length()) return;
    throw badArgument("output '{}' has {} at index {}, not {}", name, actual.e<double>(index), index,
                      expected.e<double>(index));
  }

  template <typename T, typename Same>
  static int64_t firstMismatch(const NDArray& actual, const NDArray& expected, const Same& same) {
    const std::vector<T> ours = actual.toVector<T>();
    const std::vector<T> theirs = expected.toVector<T>();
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
