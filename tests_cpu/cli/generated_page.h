#pragma once

#include <gtest/gtest.h>

#include <cstdlib>
#include <fstream>

#include "support/files.h"

namespace sd::test {

/// With SPINDLE_UPDATE_DOCS set, a test that has not failed rewrites the page first.
inline void expectPageIs(const char* path, const std::string& text) {
  if (std::getenv("SPINDLE_UPDATE_DOCS") != nullptr && !::testing::Test::HasFailure()) std::ofstream(path) << text;
  EXPECT_TRUE(readFile(path) == text) << path << " is stale; set SPINDLE_UPDATE_DOCS to rewrite it";
}

}  // namespace sd::test
