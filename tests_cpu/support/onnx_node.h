#pragma once

#include "support/arrays.h"
#include "support/onnx_writer.h"

namespace sd::test::onnx {

/// A model of one node.
struct OneNode {
  std::string op;
  /// absent() leaves one out.
  std::vector<NDArray> inputs;
  ModelWriter::Strings attributes;
  int64_t opset = 21;

  /// Gives the node's first result.
  NDArray run() const;
  /// Checks the first results on the reference kernels, and on every helper and instruction set, on 1, 2 and 7
  /// threads, with the inputs after the first both given and stored in the file.
  ::testing::AssertionResult gives(const std::vector<NDArray>& expected, double tolerance = 0) const;
};

}  // namespace sd::test::onnx
