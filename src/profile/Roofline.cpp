// Each kernel is a dot at its intensity and its speed, with a line up to what its roofline allows.
// Bandwidth depends on a kernel's footprint, so there may be two slopes: the most and the least.
#include "profile/Report.h"

#include "support/Svg.h"
#include "support/Units.h"

#include <algorithm>
#include <map>

namespace tw::profile {
namespace {

using svg::path;
using svg::text;

constexpr int kWidth = 760;
constexpr double kLeft = 70;
constexpr double kRight = kWidth - 24;
constexpr double kTop = 60;
constexpr double kBottom = 420;
constexpr double kLegendTop = kBottom + 66;
constexpr double kLineHeight = 18;
/// The slowest so many kernels get a number and a line of the legend.
constexpr size_t kMostNamed = 12;

constexpr std::string_view kStyle = R"(.roof { stroke: #333; stroke-width: 2; fill: none }
.gap { stroke: #8c96a3; stroke-dasharray: 2 3; fill: none }
.compute { fill: #1565c0 } .memory { fill: #e06c00 } circle { fill-opacity: 0.8 }
)";

constexpr std::array kArithmeticNames{"f32", "f64", "TF32 dots", "16-bit dots", "8-bit dots"};

/// Logarithmic, over whole decades.
struct Scale {
  double from;
  double to;
  double low = INFINITY; // exponents
  double high = -INFINITY;

  void include(double value) {
    constexpr double kMargin = 0.1;
    low = std::min(low, std::floor(std::log10(value) - kMargin));
    high = std::max(high, std::ceil(std::log10(value) + kMargin));
  }
  double operator()(double value) const {
    return from + (to - from) * (std::log10(value) - low) / (high - low);
  }
  double least() const { return std::pow(10, low); }
};

double intensityOf(const KernelReport &kernel) { return kernel.flops / kernel.bytes; }
double speedOf(const KernelReport &kernel) { return kernel.flops / kernel.times.median; }
bool isPlotted(const KernelReport &kernel) {
  return kernel.hasRoofline() && kernel.flops > 0 && kernel.bytes > 0 && kernel.times.median > 0;
}

class Chart {
public:
  void include(const KernelReport &kernel) {
    peaks[kernel.arithmetic] = kernel.peak;
    highest = std::max(highest, kernel.peak);
    if (widest == nullptr || kernel.bandwidth > widest->bandwidth)
      widest = &kernel;
    if (narrowest == nullptr || kernel.bandwidth < narrowest->bandwidth)
      narrowest = &kernel;
    x.include(intensityOf(kernel));
    x.include(kernel.peak / kernel.bandwidth * 3); // some of each side of the ridge
    x.include(kernel.peak / kernel.bandwidth / 5);
    y.include(speedOf(kernel));
    y.include(kernel.peak);
    y.include(kernel.peak / 5);
  }

  bool isEmpty() const { return widest == nullptr; }

  std::string frame() const {
    std::string drawn = axes() + slope(*widest, -7);
    if (narrowest != widest)
      drawn += slope(*narrowest, 16);
    for (const auto &[arithmetic, peak] : peaks)
      drawn += path("roof", x(peak / widest->bandwidth), y(peak), fmt::format("H{}", kRight)) +
               text(kRight, y(peak) - 7, R"(text-anchor="end")",
                    fmt::format("{}: {} GFLOP/s", kArithmeticNames[static_cast<int>(arithmetic)],
                                formatFigure(peak / 1e9)));
    return drawn;
  }

  /// With a label, unless that is empty or would cover an earlier one.
  std::string mark(const KernelReport &kernel, const std::string &label) {
    constexpr double kLabelRoom = 13;
    const double across = x(intensityOf(kernel));
    const double up = y(speedOf(kernel));
    std::string drawn = svg::dot(kernel.bound(), across, up, label.empty() ? 2.5 : 5);
    if (label.empty())
      return drawn;
    drawn += path("gap", across, up,
                  fmt::format("V{:.1f}m-4 0h8", y(kernel.flops / kernel.limitSeconds())));
    double below = up + 16;
    while (std::ranges::any_of(labels, [&](const auto &taken) {
      return std::hypot(taken.first - across, taken.second - below) < kLabelRoom;
    }))
      below += kLabelRoom;
    labels.emplace_back(across, below);
    return drawn + text(across + 6, below, "", label);
  }

private:
  std::string axes() const {
    std::string drawn =
        text((kLeft + kRight) / 2, kBottom + 38, R"(text-anchor="middle")", "flops for each byte") +
        text(-(kTop + kBottom) / 2, 18, R"x(text-anchor="middle" transform="rotate(-90)")x",
             "GFLOP/s");
    for (int power = x.low; power <= x.high; ++power) {
      const double value = std::pow(10, power);
      drawn += path("grid", x(value), kTop, fmt::format("V{}", kBottom)) +
               text(x(value), kBottom + 18, R"(text-anchor="middle")", formatFigure(value));
    }
    for (int power = y.low; power <= y.high; ++power) {
      const double value = std::pow(10, power);
      drawn += path("grid", kLeft, y(value), fmt::format("H{}", kRight)) +
               text(kLeft - 8, y(value) + 4, R"(text-anchor="end")", formatFigure(value / 1e9));
    }
    return drawn;
  }

  /// Its label is `offset` below it.
  std::string slope(const KernelReport &kernel, double offset) const {
    const double start = std::max(x.least(), y.least() / kernel.bandwidth);
    const double left = x(start);
    const double bottom = y(start * kernel.bandwidth);
    const double width = x(highest / kernel.bandwidth) - left;
    const double height = y(highest) - bottom;
    return path("roof", left, bottom, fmt::format("l{:.1f} {:.1f}", width, height)) +
           text(40, offset,
                fmt::format(R"x(transform="translate({:.1f} {:.1f}) rotate({:.1f})")x", left,
                            bottom, std::atan2(height, width) * 180 / M_PI),
                fmt::format("{} GB/s at {} MB", formatFigure(kernel.bandwidth / 1e9),
                            formatFigure(kernel.bytes / 1e6)));
  }

  Scale x{kLeft, kRight};
  Scale y{kBottom, kTop};
  std::map<runtime::Arithmetic, double> peaks;
  double highest = 0;
  const KernelReport *widest = nullptr;
  const KernelReport *narrowest = nullptr;
  std::vector<std::pair<double, double>> labels;
};

std::string legendLine(const KernelReport &kernel, const std::string &label, double y) {
  constexpr std::string_view kAtEnd = R"(text-anchor="end")";
  return svg::dot(kernel.bound(), kLeft + 5, y - 4, 5) + text(kLeft + 32, y, kAtEnd, label) +
         text(kLeft + 42, y, "", kernel.name) +
         text(kLeft + 230, y, kAtEnd, formatSeconds(kernel.times.median)) +
         text(kLeft + 290, y, kAtEnd, fmt::format("{:.0f}%", 100 * kernel.share())) +
         text(kLeft + 294, y, "",
              fmt::format("of its {} roof{}", kernel.bound(),
                          isPlotted(kernel) ? "" : "; no flops, so not drawn"));
}

} // namespace

std::string toSvg(const Report &report) {
  Chart chart;
  std::vector<const KernelReport *> slowest;
  for (const KernelReport &kernel : report.kernels) {
    if (kernel.hasRoofline())
      slowest.push_back(&kernel);
    if (isPlotted(kernel))
      chart.include(kernel);
  }
  std::ranges::sort(slowest, std::greater(), [](auto *kernel) { return kernel->times.median; });

  std::string body =
      text(kLeft, 24, R"(class="title")", "Roofline of " + report.function) +
      text(kLeft, 42, "", report.deviceDescription) +
      (chart.isEmpty() ? text(kLeft, kTop + 10, "", "No kernel has flops and a time.")
                       : chart.frame());
  double y = chart.isEmpty() ? kTop + 40 : kLegendTop;
  for (size_t rank = 0; rank < slowest.size(); ++rank) {
    const std::string label = rank < kMostNamed ? std::to_string(rank + 1) : "";
    if (isPlotted(*slowest[rank]))
      body += chart.mark(*slowest[rank], label);
    if (!label.empty())
      body += legendLine(*slowest[rank], label, std::exchange(y, y + kLineHeight));
  }
  return svg::document(kWidth, static_cast<int>(y), kStyle, body);
}

} // namespace tw::profile
