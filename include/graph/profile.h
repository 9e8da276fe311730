#pragma once

#include <string>
#include <vector>

#include "graph/model.h"

namespace sd::graph {

/// This machine's limits, measured with the model's instruction set and thread count. All are per second.
struct Ceilings {
  double flops = 0;
  /// Bytes read from the cores' own L2 caches, from a block the size of the model's weights, and from memory.
  double cacheBytes = 0;
  double weightBytes = 0;
  double memoryBytes = 0;
};

struct StepProfile : StepSummary {
  /// Over all timed runs.
  double medianSeconds = 0;
  /// The longest of the times that its arithmetic, its weights and all of its bytes take at the ceilings.
  double floorSeconds = 0;
  /// In the run of median length.
  double startSeconds = 0;
  double endSeconds = 0;
};

struct LoadPhase {
  std::string name;
  double seconds = 0;
};

struct Profile {
  std::vector<StepProfile> steps;
  std::vector<LoadPhase> loadPhases;
  Ceilings ceilings;
  Isa isa = Isa::Scalar;
  int threads = 1;
  int runs = 0;
  /// Of a whole run, and the sum of the steps' floors.
  double medianSeconds = 0;
  double floorSeconds = 0;
  int64_t arenaBytes = 0;
  int64_t weightBytes = 0;
  /// Empty for a model on the CPU. A device's steps run one at a time between its own timestamps, and have no floor.
  std::string device;
  /// As in PlanSummary.
  int64_t dispatches = 0;
  int64_t barriers = 0;
  int64_t submits = 0;
};

/// Times each step over `runs` runs, or with 0 over about a second, after warming up.
Profile profile(const Model& model, const NamedArrays& inputs, int runs = 0);

/// Plain text: a row per step, then a row per kernel and the totals.
std::string toTable(const Profile& profile);
/// JSON for Perfetto or chrome://tracing.
std::string toChromeTrace(const Profile& profile);
/// A page with a roofline plot, a timeline and the tables. It has no scripts and loads nothing.
std::string toHtml(const Profile& profile, const std::string& title);

}  // namespace sd::graph
