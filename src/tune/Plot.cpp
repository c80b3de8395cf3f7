#include "tune/Report.h"

#include "support/Svg.h"
#include "support/Units.h"

#include <algorithm>
#include <cmath>

namespace tw::tune {
namespace {

using svg::path;
using svg::text;

constexpr size_t kMostPanels = 8;
constexpr int kWidth = 760;
constexpr int kLegendHeight = 36;
constexpr int kPanelHeight = 290;
/// The frame within a panel.
constexpr double kLeft = 80;
constexpr double kRight = kWidth - 24;
constexpr double kTop = 52;
constexpr double kBottom = kPanelHeight - 48;
/// Trials that take more than this many times the default's time are drawn at the top.
constexpr double kSlowestShown = 2;

constexpr std::string_view kStyle = R"(.trial { fill: #8c96a3; fill-opacity: 0.7 }
.best { stroke: #1565c0; stroke-width: 2; fill: none }
.default { stroke: #333; stroke-dasharray: 5 4 } .failed { stroke: #d32f2f; stroke-width: 2 }
)";

std::string dot(double x, double y) { return svg::dot("trial", x, y, 2.5); }
std::string arrow(double x, double y) { return path("trial", x, y - 3, "l4 6h-8z"); }
std::string cross(double x, double y) { return path("failed", x - 4, y - 4, "l8 8m0 -8l-8 8"); }

std::string legend() {
  return path("best", 80, 20, "h24") + text(110, 24, "", "best so far") +
         path("default", 200, 20, "h24") + text(230, 24, "", "default, first trial") +
         dot(370, 20) + text(380, 24, "", "trial") + arrow(435, 20) +
         text(445, 24, "", "off the scale") + cross(550, 20) +
         text(560, 24, "", "crashed, hung or wrong");
}

/// 1, 2 or 5 times a power of ten, of which `range` has about five.
double tickFor(double range) {
  const double power = std::pow(10, std::floor(std::log10(range / 5)));
  const double steps = range / 5 / power;
  return power * (steps < 1.5 ? 1 : steps < 3.5 ? 2 : steps < 7.5 ? 5 : 10);
}

class Panel {
public:
  explicit Panel(const KernelReport &kernel)
      : kernel(kernel), count(static_cast<double>(kernel.trials.size())),
        standard(kernel.trials.front().seconds > 0 ? kernel.trials.front().seconds
                                                   : kernel.defaultSeconds) {
    double least = standard;
    for (const Trial &trial : kernel.trials)
      least = hasTime(trial.outcome) ? std::min(least, trial.seconds) : least;
    tick = tickFor(kSlowestShown * standard - least);
    low = std::floor(0.97 * least / tick) * tick;
    high = std::ceil(kSlowestShown * standard / tick) * tick;
  }

  std::string draw() const {
    const std::string verdict =
        kernel.isImproved()
            ? fmt::format("timed again side by side: default {}, winner {}",
                          formatSeconds(kernel.defaultSeconds), formatSeconds(kernel.bestSeconds))
            : "no schedule beat the default when timed again beside it";
    return text(kLeft, 18, R"(class="title")", kernel.label + " on " + kernel.target) +
           text(kLeft, 36, "", verdict) + axes() + across("default", standard) + trials();
  }

private:
  double xOf(double trial) const { return kLeft + (kRight - kLeft) * trial / count; }
  double yOf(double seconds) const {
    return kBottom - (kBottom - kTop) * (std::min(seconds, high) - low) / (high - low);
  }
  std::string across(std::string_view kind, double seconds) const {
    return path(kind, kLeft, yOf(seconds), fmt::format("H{}", kRight));
  }

  std::string axes() const {
    std::string svg = text((kLeft + kRight) / 2, kBottom + 36, R"(text-anchor="middle")", "trials");
    for (int step = 0; low + step * tick < high + tick / 2; ++step) {
      const double seconds = low + step * tick;
      svg += across("grid", seconds) +
             text(kLeft - 8, yOf(seconds) + 4, R"(text-anchor="end")", formatSeconds(seconds));
    }
    const auto stride = static_cast<size_t>(std::max(tickFor(count), 1.0));
    for (size_t trial = 0; trial <= kernel.trials.size(); trial += stride)
      svg += text(xOf(trial), kBottom + 18, R"(text-anchor="middle")", std::to_string(trial));
    return svg;
  }

  std::string trials() const {
    std::string marks;
    std::string steps;
    double best = standard;
    double number = 0;
    for (const Trial &trial : kernel.trials) {
      const double x = xOf(++number);
      marks += !hasTime(trial.outcome) ? cross(x, kTop)
               : trial.seconds > high  ? arrow(x, kTop)
                                       : dot(x, yOf(trial.seconds));
      if (hasTime(trial.outcome) && trial.seconds < best)
        steps += fmt::format("H{:.1f}V{:.1f}", x, yOf(best = trial.seconds));
    }
    return marks + path("best", xOf(1), yOf(standard), fmt::format("{}H{}", steps, kRight));
  }

  const KernelReport &kernel;
  double count;
  double standard;
  double tick = 0;
  double low = 0;
  double high = 0;
};

} // namespace

std::string toSvg(const Report &report) {
  std::vector<const KernelReport *> shown;
  for (const KernelReport &kernel : report.kernels)
    if (kernel.defaultSeconds > 0 && !kernel.trials.empty())
      shown.push_back(&kernel);
  std::ranges::sort(shown, std::greater(), [](const KernelReport *kernel) {
    return kernel->defaultSeconds * static_cast<double>(kernel->names.size());
  });
  shown.resize(std::min(shown.size(), kMostPanels));

  std::string body = shown.empty() ? text(kLeft, 24, "", "No kernel was timed.") : legend();
  int height = kLegendHeight;
  for (const KernelReport *kernel : shown) {
    body +=
        fmt::format("<g transform=\"translate(0 {})\">\n{}</g>\n", height, Panel(*kernel).draw());
    height += kPanelHeight;
  }
  return svg::document(kWidth, height, kStyle, body);
}

} // namespace tw::tune
