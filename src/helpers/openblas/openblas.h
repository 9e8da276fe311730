#pragma once

#include "helpers/library/library_helper.h"
#include "helpers/openblas/module.h"

namespace sd::openblas {

using library::BindContext;
using library::Binding;
using library::Declined;
using library::Kernel;
using library::RunContext;

/// Held around each call. OpenBLAS has a fixed number of large buffers, and ends the process when they run out.
class Permit {
 public:
  Permit();
  ~Permit();
  Permit(const Permit&) = delete;
  Permit& operator=(const Permit&) = delete;
};

/// Each takes f32 or f64 arrays that OpenBLAS can index.
Binding bindMatmul(BindContext& context, const Module& module);
Binding bindLapack(BindContext& context, const Module& module);

}  // namespace sd::openblas
