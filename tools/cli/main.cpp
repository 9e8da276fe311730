#include "commands.h"
#include "terminal.h"

namespace {

constexpr int kFailed = 1;
constexpr int kWrongUsage = 2;

int fail(std::string_view message) {
  std::cerr << "spindle: " << sd::cli::printable(message) << '\n';
  return kFailed;
}

int dispatch(int argc, char** argv) {
  using namespace sd::cli;
  CLI::App app("Runs, times and converts ONNX and .sdfb models.", "spindle");
  app.set_version_flag("--version", SPINDLE_VERSION);
  app.require_subcommand(0, 1);
  for (const auto add : {addRunCommand, addBenchCommand, addProfileCommand, addConvertCommand, addQuantizeCommand,
                         addInspectCommand, addCheckCommand, addOpsCommand, addDevicesCommand}) {
    add(app);
  }
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kWrongUsage;
  }
  if (app.get_subcommands().empty()) {
    std::cerr << app.help();
    return kWrongUsage;
  }
  return std::cout.flush() ? 0 : fail("cannot write to standard output");
}

}  // namespace

// NOLINTNEXTLINE(bugprone-exception-escape): only if memory runs out while an error is reported
int main(int argc, char** argv) {
  try {
    return dispatch(argc, argv);
  } catch (const std::bad_alloc&) {
    return fail("out of memory");
  } catch (const std::exception& error) {
    return fail(error.what());
  }
}
