#pragma once

#include <cstdint>

#include "execution/cpu_features.h"

// What this machine can do at best. Each takes some tens of milliseconds, and gives the fastest of several attempts.
namespace sd::blas {

/// f32 FLOP/s, a multiply-add counting 2.
double measureFmaPeak(Isa isa, int threads);
/// Bytes per second when the threads read a block of this size over and over, each its own share.
double measureReadBandwidth(Isa isa, int threads, int64_t bytes);

}  // namespace sd::blas
