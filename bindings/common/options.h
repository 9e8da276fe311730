#pragma once

#include <string_view>

#include "graph/trainer.h"

namespace sd::bindings {

/// Options cross both bindings as text, so a new one needs only a row in options.cpp. Throws for an unknown key or a
/// bad value. A key that stands for a list adds to it.
void setOption(graph::ModelOptions& options, std::string_view key, std::string_view value);
void setOption(graph::TrainerOptions& options, std::string_view key, std::string_view value);

}  // namespace sd::bindings
