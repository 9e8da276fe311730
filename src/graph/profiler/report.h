#pragma once

#include "graph/profile.h"

// A profile as cells of text, which the table and the page share.
namespace sd::graph {

struct Table {
  /// The first row holds the headings.
  std::vector<std::vector<std::string>> rows;
  /// Bit i: column i holds numbers.
  uint32_t numeric = 0;

  bool isNumeric(size_t column) const { return ((numeric >> column) & 1) != 0; }
};

Table stepTable(const Profile& profile);
/// The slowest kernel first.
Table kernelTable(const Profile& profile);
/// The run, the ceilings, memory and loading, a line each.
std::vector<std::string> summaryLines(const Profile& profile);

std::string fixedPoint(double value, int decimals);
/// "f32[1,3] f32[3] > f32[1,3]", with the type left out where it is f32.
std::string shapesOf(const StepSummary& step);

}  // namespace sd::graph
