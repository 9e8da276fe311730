#include "graph/profiler/report.h"

#include <charconv>
#include <map>

namespace sd::graph {
namespace {

using Row = std::vector<std::string>;

struct Totals {
  int steps = 0;
  double seconds = 0;
  double floorSeconds = 0;
  double flops = 0;
  double bytes = 0;

  Totals& add(const StepProfile& step) {
    ++steps;
    seconds += step.medianSeconds;
    floorSeconds += step.floorSeconds;
    flops += static_cast<double>(step.flops) * static_cast<double>(step.calls);
    bytes += static_cast<double>(step.bytes) * static_cast<double>(step.calls);
    return *this;
  }
};

constexpr uint32_t kFigureColumns = 0b111111;

Row withFigureHeadings(Row row) {
  row.insert(row.end(), {"us", "%", "GFLOP/s", "GB/s", "floor us", "gap us"});
  return row;
}

Row withFigures(Row row, const Totals& totals, const Profile& profile) {
  const double nanoseconds = std::max(totals.seconds * 1e9, 1.0);
  for (const double figure :
       {totals.seconds * 1e6, 100 * totals.seconds / profile.medianSeconds, totals.flops / nanoseconds,
        totals.bytes / nanoseconds, totals.floorSeconds * 1e6, (totals.seconds - totals.floorSeconds) * 1e6}) {
    row.push_back(fixedPoint(figure, 1));
  }
  return row;
}

std::string joined(const std::vector<std::string>& items, std::string_view separator) {
  std::string text;
  for (const std::string& item : items) text.append(text.empty() ? "" : separator).append(item);
  return text;
}

std::string mebibytes(int64_t bytes) { return fixedPoint(static_cast<double>(bytes) / (1 << 20), 2) + " MiB"; }
std::string milliseconds(double seconds) { return fixedPoint(seconds * 1e3, 3) + " ms"; }
std::string giga(double value) { return fixedPoint(value / 1e9, 0); }

// Control characters in a name could break a row, or send commands to a terminal.
std::string cellText(std::string text) {
  std::ranges::replace_if(text, [](unsigned char c) { return c < 0x20 || c == 0x7f; }, '?');
  return text;
}

// Keeps the end, where exporters put what tells nodes apart.
std::string shortened(const std::string& name) {
  constexpr size_t kLongest = 40;
  if (name.size() <= kLongest) return name;
  size_t first = name.size() - kLongest + 3;
  while (first < name.size() && (name[first] & 0xc0) == 0x80) ++first;  // the middle of a UTF-8 character
  return "..." + name.substr(first);
}

std::string aligned(const Table& table) {
  constexpr size_t kWidestPadding = 64;
  std::vector<size_t> widths(table.rows[0].size());
  for (const Row& row : table.rows) {
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], std::min(row[i].size(), kWidestPadding));
  }
  std::string text;
  for (const Row& row : table.rows) {
    for (size_t i = 0; i < row.size(); ++i) {
      const std::string padding(widths[i] - std::min(widths[i], row[i].size()), ' ');
      text.append(table.isNumeric(i) ? padding + row[i] : cellText(row[i]) + padding).append("  ");
    }
    text.erase(text.find_last_not_of(' ') + 1).append("\n");
  }
  return text;
}

}  // namespace

// Not printf, which follows the host program's locale.
std::string fixedPoint(double value, int decimals) {
  std::array<char, 400> text{};
  return {text.data(), std::to_chars(text.begin(), text.end(), value, std::chars_format::fixed, decimals).ptr};
}

std::string shapesOf(const StepSummary& step) {
  const auto list = [](const std::vector<TensorDesc>& descs) {
    std::vector<std::string> items;
    items.reserve(descs.size());
    for (const TensorDesc& desc : descs) {
      items.push_back(desc.dtype == DataType::FLOAT32 ? toText(desc.shape) : toString(desc));
    }
    return joined(items, " ");
  };
  return list(step.inputs) + " > " + list(step.outputs);
}

Table stepTable(const Profile& profile) {
  Table table{{withFigureHeadings({"#", "node", "op", "kernel"})}, kFigureColumns << 4 | 1};
  table.rows[0].insert(table.rows[0].end(), {"shapes", "fused; declined"});
  const bool isStaged = std::ranges::any_of(profile.steps, [](const StepProfile& step) { return step.stage != 0; });
  for (const StepProfile& step : profile.steps) {
    Row row = withFigures({toText(table.rows.size()), step.node, step.op, step.kernel}, Totals().add(step), profile);
    std::vector<std::string> notes = step.refusals;
    if (!step.fused.empty()) notes.insert(notes.begin(), joined(step.fused, "+"));
    if (step.calls != 1) notes.insert(notes.begin(), formatText("{} calls", step.calls));
    if (step.isCpuFallback) notes.insert(notes.begin(), "on the CPU");
    if (isStaged) notes.insert(notes.begin(), formatText("stage {}", step.stage));
    row.insert(row.end(), {shapesOf(step), joined(notes, "; ")});
    table.rows.push_back(std::move(row));
  }
  return table;
}

Table kernelTable(const Profile& profile) {
  std::map<std::string, Totals> byKernel;
  for (const StepProfile& step : profile.steps) byKernel[step.kernel].add(step);
  std::vector<std::pair<std::string, Totals>> sorted(byKernel.begin(), byKernel.end());
  std::ranges::sort(sorted, std::greater(), [](const auto& entry) { return entry.second.seconds; });
  Table table{{withFigureHeadings({"kernel", "steps"})}, kFigureColumns << 2 | 2};
  for (const auto& [kernel, totals] : sorted) {
    table.rows.push_back(withFigures({kernel, toText(totals.steps)}, totals, profile));
  }
  return table;
}

std::vector<std::string> summaryLines(const Profile& profile) {
  std::vector<std::string> phases;
  phases.reserve(profile.loadPhases.size());
  for (const LoadPhase& phase : profile.loadPhases) phases.push_back(phase.name + " " + milliseconds(phase.seconds));
  const Ceilings& ceilings = profile.ceilings;
  std::vector<std::string> lines{
      formatText("Run: {}, floor {} ({} steps, median of {} runs, {}, {} threads)", milliseconds(profile.medianSeconds),
                 milliseconds(profile.floorSeconds), profile.steps.size(), profile.runs, profile.isa, profile.threads),
      formatText("Ceilings: {} GFLOP/s; {} GB/s from L2, {} for weights of this size, {} from memory",
                 giga(ceilings.flops), giga(ceilings.cacheBytes), giga(ceilings.weightBytes),
                 giga(ceilings.memoryBytes)),
      formatText("Memory: arena {}, packed weights {}", mebibytes(profile.arenaBytes), mebibytes(profile.weightBytes)),
      "Load: " + joined(phases, ", ")};
  if (profile.device.empty()) return lines;
  lines.push_back(formatText("Device: {}; its steps are timed by its own clock, and have no floor", profile.device));
  lines.push_back(formatText("Each run: {} dispatches, {} barriers, {} submits, {} steps on the CPU",
                             profile.dispatches, profile.barriers, profile.submits,
                             std::ranges::count_if(profile.steps, &StepProfile::isCpuFallback)));
  return lines;
}

std::string toTable(const Profile& profile) {
  Table steps = stepTable(profile);
  for (Row& row : steps.rows) row[1] = shortened(row[1]);
  return aligned(steps) + "\n" + aligned(kernelTable(profile)) + "\n" + joined(summaryLines(profile), "\n") + "\n";
}

}  // namespace sd::graph
