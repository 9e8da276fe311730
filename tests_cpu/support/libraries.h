#pragma once

#include <gtest/gtest.h>

#include <cstdlib>

#include "helpers/library_helpers.h"

namespace sd::test {

/// For SetUp(): skips the test where OpenBLAS or oneDNN cannot serve. With SPINDLE_REQUIRE_TEST_DATA set, a missing
/// library fails it instead.
inline void requireLibraries() {
  if (std::getenv("SPINDLE_MAX_ISA") != nullptr) GTEST_SKIP() << "the libraries decline under SPINDLE_MAX_ISA";
  for (const ops::Helper* helper : {&openblas::helper(), &onednn::helper()}) {
    if (!helper->describe().starts_with("missing")) continue;
    if (std::getenv("SPINDLE_REQUIRE_TEST_DATA") != nullptr) FAIL() << helper->describe();
    GTEST_SKIP() << helper->describe();
  }
}

}  // namespace sd::test
