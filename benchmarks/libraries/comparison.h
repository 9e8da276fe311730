#pragma once

#include "contestant.h"

namespace sd::bench {

/// Times the cases and prints their table. Returns whether all results agree.
bool compare(const std::vector<Case>& cases, const Settings& settings);

}  // namespace sd::bench
