#include <cmath>

#include "graph/profiler/report.h"

namespace sd::graph {
namespace {

constexpr std::string_view kHead = R"html(<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>
:root { color-scheme: light dark; font: 14px/1.5 system-ui, sans-serif }
body { max-width: 1200px; margin: 2em auto; padding: 0 1em }
h1 { font-size: 1.5em; overflow-wrap: anywhere } h2 { font-size: 1.15em; margin: 1.8em 0 .2em } p { margin: .2em 0 }
svg { width: 100%; font-size: 12px } text { fill: currentColor }
.grid { stroke: #8884 } .roof { stroke: currentColor; stroke-width: 1.5; fill: none }
circle { fill-opacity: .6 } circle:hover, a rect:hover { stroke: currentColor }
.legend span { margin-right: 1.2em; white-space: nowrap } .scroll { overflow-x: auto }
table { border-collapse: collapse; font-size: 13px; white-space: nowrap; font-variant-numeric: tabular-nums }
td, th { padding: .15em .6em; text-align: left; border-bottom: 1px solid #8883 } .n { text-align: right }
tr:target { background: #fc04 }
</style>
)html";
// Okabe and Ito's colours, which stay apart for colour-blind readers. Rarer kernels share the last.
constexpr std::array kColours{"#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#999999"};
constexpr double kWidth = 1200;

std::string escaped(std::string_view text) {
  std::string safe;
  for (const char c : text) {
    const bool special = c == '<' || c == '>' || c == '&' || c == '"' || c == '\'';
    safe += special ? formatText("&#{};", int{c}) : std::string(1, c);
  }
  return safe;
}

std::string line(double x1, double y1, double x2, double y2, std::string_view style) {
  return formatText(R"(<line class="{}" x1="{}" y1="{}" x2="{}" y2="{}"/>)", style, x1, y1, x2, y2);
}

std::string label(double x, double y, std::string_view anchor, std::string_view text) {
  return formatText(R"(<text x="{}" y="{}" text-anchor="{}">{}</text>)", x, y, anchor, text);
}

// Maps whole decades to pixels.
struct LogAxis {
  int first;
  int last;
  double firstPixel;
  double lastPixel;

  double operator()(double value) const {
    const double fraction = (std::log10(value) - first) / (last - first);
    return firstPixel + std::clamp(fraction, 0.0, 1.0) * (lastPixel - firstPixel);
  }
};

class Page {
 public:
  explicit Page(const Profile& profile) : profile_(profile), kernels_(kernelTable(profile)) {}

  std::string html(const std::string& title) const {
    std::string page = formatText("{}<title>{}</title><h1>{}</h1>\n", kHead, escaped(title), escaped(title));
    for (const std::string& text : summaryLines(profile_)) page += formatText("<p>{}</p>\n", escaped(text));
    page += "<h2>Timeline</h2><p>The run of median length. The solid part of a step is its floor.</p>" + legend() +
            timeline();
    page += "<h2>Roofline</h2><p>A circle's area shows its step's time. Steps that only move data are left out.</p>" +
            roofline();
    return page + "<h2>Kernels</h2>" + table(kernels_, "kernel") + "<h2>Steps</h2>" +
           table(stepTable(profile_), "step") + "</html>\n";
  }

 private:
  const char* colourOf(const std::string& kernel) const {
    size_t rank = 0;
    while (rank + 1 < kColours.size() && kernels_.rows[rank + 1][0] != kernel) ++rank;
    return kColours[rank];
  }

  std::string legend() const {
    std::string text = R"(<p class="legend">)";
    for (size_t row = 1; row < kernels_.rows.size(); ++row) {
      const std::string& kernel = kernels_.rows[row][0];
      text += formatText(R"(<span><b style="color:{}">&#9632;</b> {}</span> )", colourOf(kernel), escaped(kernel));
    }
    return text + "</p>\n";
  }

  // Shapes that show the step's name on hovering, and lead to its row.
  std::string mark(size_t index, const std::string& shapes) const {
    const StepProfile& step = profile_.steps[index];
    return formatText("<a href=\"#step{}\" fill=\"{}\"><title>{}\n{}, {} us\n{}</title>{}</a>\n", index + 1,
                      colourOf(step.kernel), escaped(step.node), escaped(step.kernel),
                      fixedPoint(step.medianSeconds * 1e6, 1), shapesOf(step), shapes);
  }

  std::string timeline() const {
    constexpr double kBarHeight = 70;
    constexpr int kTicks = 10;
    std::string svg = formatText(R"(<svg viewBox="0 0 {} {}">)", kWidth, kBarHeight + 24);
    const double scale = kWidth / profile_.medianSeconds;
    for (size_t i = 0; i < profile_.steps.size(); ++i) {
      const StepProfile& step = profile_.steps[i];
      const double width = (step.endSeconds - step.startSeconds) * scale;
      const auto bar = [&](double share, double opacity) {
        return formatText(R"(<rect x="{}" y="{}" width="{}" height="{}" opacity="{}"/>)", step.startSeconds * scale,
                          kBarHeight * (1 - share), width > 2 ? width - 1 : width, kBarHeight * share, opacity);
      };
      const double floorShare = step.floorSeconds < step.medianSeconds ? step.floorSeconds / step.medianSeconds : 1;
      svg += mark(i, bar(1, 0.4) + bar(floorShare, 1));
    }
    for (int tick = 0; tick <= kTicks; ++tick) {
      const double x = kWidth * tick / kTicks;
      const char* anchor = tick == 0 ? "start" : tick == kTicks ? "end" : "middle";
      svg += line(x, kBarHeight, x, kBarHeight + 6, "roof") +
             label(x, kBarHeight + 20, anchor, fixedPoint(x / scale * 1e6, scale > 1e7 ? 2 : 0) + " us");
    }
    return svg + "</svg>\n";
  }

  std::string roofline() const {
    const double peak = profile_.ceilings.flops / 1e9;
    const int top = static_cast<int>(std::ceil(std::log10(2 * peak)));
    const LogAxis x{-2, 3, 70, kWidth - 20};
    const LogAxis y{top - 4, top, 380, 10};
    std::string svg = formatText(R"(<svg viewBox="0 0 {} 420">)", kWidth);
    for (int decade = x.first; decade <= x.last; ++decade) {
      const double value = std::pow(10, decade);
      svg += line(x(value), y.firstPixel, x(value), y.lastPixel, "grid") +
             label(x(value), y.firstPixel + 16, "middle", toText(value));
    }
    for (int decade = y.first; decade <= y.last; ++decade) {
      const double value = std::pow(10, decade);
      svg += line(x.firstPixel, y(value), x.lastPixel, y(value), "grid") +
             label(x.firstPixel - 6, y(value) + 4, "end", toText(value));
    }
    svg += label(kWidth / 2, 415, "middle", "FLOP per byte") +
           formatText(R"svg(<g transform="rotate(-90)">{}</g>)svg", label(-195, 16, "middle", "GFLOP/s")) +
           label(x.lastPixel - 6, y(peak) - 8, "end", formatText("FMA peak, {} GFLOP/s", fixedPoint(peak, 0)));
    for (const auto& [name, bytes] :
         {std::pair{"L2", profile_.ceilings.cacheBytes / 1e9}, {"memory", profile_.ceilings.memoryBytes / 1e9}}) {
      const double start = std::max(std::pow(10, x.first), std::pow(10, y.first) / bytes);
      svg += line(x(start), y(start * bytes), x(peak / bytes), y(peak), "roof") +
             line(x(peak / bytes), y(peak), x.lastPixel, y(peak), "roof") +
             label(x(4 * start) - 8, y(4 * start * bytes) - 6, "end",
                   formatText("{}, {} GB/s", name, fixedPoint(bytes, 0)));
    }
    for (size_t i = 0; i < profile_.steps.size(); ++i) {
      const StepProfile& step = profile_.steps[i];
      if (step.flops == 0 || step.medianSeconds == 0) continue;
      const auto flops = static_cast<double>(step.flops);
      svg += mark(i, formatText(R"(<circle cx="{}" cy="{}" r="{}"/>)", x(flops / static_cast<double>(step.bytes)),
                                y(flops * static_cast<double>(step.calls) / step.medianSeconds / 1e9),
                                std::max(2.0, 40 * std::sqrt(step.medianSeconds / profile_.medianSeconds))));
    }
    return svg + "</svg>\n";
  }

  static std::string table(const Table& cells, std::string_view rowName) {
    std::string text = R"(<div class="scroll"><table>)";
    for (size_t row = 0; row < cells.rows.size(); ++row) {
      text += formatText(R"(<tr id="{}{}">)", rowName, row);
      for (size_t column = 0; column < cells.rows[row].size(); ++column) {
        text += formatText("<{}{}>{}", row == 0 ? "th" : "td", cells.isNumeric(column) ? R"( class="n")" : "",
                           escaped(cells.rows[row][column]));
      }
      text += '\n';
    }
    return text + "</table></div>\n";
  }

  const Profile& profile_;
  Table kernels_;
};

}  // namespace

std::string toHtml(const Profile& profile, const std::string& title) { return Page(profile).html(title); }

}  // namespace sd::graph
