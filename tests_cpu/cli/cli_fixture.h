#pragma once

#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "support/files.h"

namespace sd::test {

struct Outcome {
  int status;
  std::string out;
  std::string err;
};

/// Runs programs as a user would, and offers the digit classifier of examples/ as a model.
class Cli : public ::testing::Test {
 protected:
  using Arguments = std::vector<std::string>;

  Outcome execute(const Arguments& command) const;
  Outcome spindle(Arguments arguments) const;
  /// Gives the standard output, after checking that the command succeeded.
  std::string succeed(const Arguments& arguments) const;
  ::testing::AssertionResult exitsWith(int status, const Arguments& arguments, const std::string& message) const;

  const std::string digits = "examples/digits/digits.onnx";
  const std::string sample = "image=examples/digits/sample.npy";
  ScratchFolder folder;
};

::testing::AssertionResult contains(const std::string& text, const std::string& part);

}  // namespace sd::test
