#include <unistd.h>

#include <CLI/CLI.hpp>
#include <cstdlib>
#include <iostream>
#include <regex>

#include "comparison.h"

namespace {

// These hold OpenBLAS to slower kernels, and it has read them before main() starts.
void restartWithoutOpenblasLimits(char** argv) {
  bool limited = false;
  for (const char* name : {"OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"}) {
    limited |= std::getenv(name) != nullptr;
    unsetenv(name);
  }
  if (limited && execv("/proc/self/exe", argv) != 0) throw std::system_error(errno, std::generic_category(), "execv");
}

}  // namespace

int main(int argc, char** argv) try {
  restartWithoutOpenblasLimits(argv);
  std::vector<std::string> sections{"large", "shapes", "int8", "conv"};
  std::string filter;
  size_t every = 1;
  sd::bench::Settings settings;
  CLI::App app("Times matmul, 8-bit GEMM and convolution beside OpenBLAS, oneDNN and gemmlowp.");
  app.option_defaults()->always_capture_default();
  app.add_option("sections", sections, "What to time")->check(CLI::IsMember(std::vector(sections)));
  app.add_option("--filter", filter, "A regular expression for the cases' names");
  app.add_option("--every", every, "Take only every N-th case")->check(CLI::PositiveNumber);
  app.add_option("--threads", settings.threads)->check(CLI::PositiveNumber);
  app.add_option("--rounds", settings.rounds, "Turns of each library per case")->check(CLI::PositiveNumber);
  app.add_option("--seconds", settings.seconds, "The length of a turn")->check(CLI::PositiveNumber);
  CLI11_PARSE(app, argc, argv);

  const std::regex pattern(filter);
  bool agree = true;
  for (const std::string& section : sections) {
    std::vector<sd::bench::Case> cases;
    size_t matches = 0;
    for (const sd::bench::Case& item : sd::bench::casesOf(section)) {
      if (std::regex_search(item.name, pattern) && matches++ % every == 0) cases.push_back(item);
    }
    if (!cases.empty()) agree &= sd::bench::compare(cases, settings);
  }
  return agree ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
