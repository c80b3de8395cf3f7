#include "profile/Report.h"

#include "support/Places.h"
#include "support/Text.h"
#include "support/Units.h"

#include <fmt/ranges.h>

#include <algorithm>

namespace tw::profile {
namespace {

using Row = std::vector<std::string>;

std::string formatPercent(double share) {
  return isKnown(share) ? fmt::format("{:.0f}%", 100 * share) : "-";
}

std::string formatSpread(const Times &times) {
  return fmt::format("{:.1f}%", 100 * (times.upperQuartile - times.lowerQuartile) / times.median);
}

/// The first and the last column are text, and the others are figures.
std::string formatRows(const std::vector<Row> &rows) {
  std::vector<size_t> widths(rows.front().size());
  for (const Row &row : rows)
    for (size_t column = 0; column < row.size(); ++column)
      widths[column] = std::max(widths[column], row[column].size());
  std::string text;
  for (const Row &row : rows) {
    text += fmt::format("{:<{}}", row.front(), widths.front());
    for (size_t column = 1; column + 1 < row.size(); ++column)
      text += fmt::format("  {:>{}}", row[column], widths[column]);
    text += row.back().empty() ? "\n" : fmt::format("  {}\n", row.back());
  }
  return text;
}

/// A heading and a cell for each column that `report` has.
std::vector<std::pair<std::string, std::string>> cellsOf(const KernelReport &kernel,
                                                         const Report &report) {
  std::vector<std::pair<std::string, std::string>> cells{{"kernel", printable(kernel.name)}};
  const auto add = [&](const char *heading, std::string cell) {
    cells.emplace_back(heading, std::move(cell));
  };
  if (report.times.samples > 0) {
    add("time", formatSeconds(kernel.times.median));
    add("spread", formatSpread(kernel.times));
    add("GFLOP/s", formatFigure(kernel.flops / kernel.times.median / 1e9));
    add("GB/s", formatFigure(kernel.bytes / kernel.times.median / 1e9));
    add("roofline", formatPercent(kernel.share()));
    add("bound", kernel.hasRoofline() ? kernel.bound() : "-");
  } else {
    add("flops", formatFigure(kernel.flops));
    add("bytes", formatFigure(kernel.bytes));
  }
  if (std::ranges::any_of(report.kernels, [](auto &it) { return it.resources.has_value(); })) {
    const std::optional<Resources> &used = kernel.resources;
    add("registers", formatFigure(used ? used->registers : kUnknown));
    add("shared", formatFigure(used ? used->sharedBytes : kUnknown));
    add("occupancy", formatPercent(used ? used->occupancy : kUnknown));
  }
  add("source", printable(kernel.source()));
  return cells;
}

std::string kernelTable(const Report &report) {
  std::vector<Row> rows(1);
  for (const KernelReport &kernel : report.kernels) {
    rows.front().clear();
    rows.emplace_back();
    for (auto &[heading, cell] : cellsOf(kernel, report)) {
      rows.front().push_back(std::move(heading));
      rows.back().push_back(std::move(cell));
    }
  }
  return formatRows(rows);
}

/// Counters have long names, so they are the rows, unless there are many kernels.
std::string counterTable(const Report &report) {
  constexpr size_t kMostKernelsAcross = 6;
  const bool isAcross = report.kernels.size() <= kMostKernelsAcross;
  std::vector<Row> rows(1 + (isAcross ? report.counters.size() : report.kernels.size()));
  const auto put = [&](size_t counter, size_t kernel, std::string cell) {
    rows[isAcross ? counter : kernel].push_back(std::move(cell));
  };
  put(0, 0, isAcross ? "counter" : "kernel");
  for (size_t counter = 0; counter < report.counters.size(); ++counter)
    put(counter + 1, 0, report.counters[counter].name);
  for (size_t kernel = 0; kernel < report.kernels.size(); ++kernel) {
    put(0, kernel + 1, printable(report.kernels[kernel].name));
    size_t counter = 0;
    for (const double value : report.kernels[kernel].counters)
      put(++counter, kernel + 1, isKnown(value) ? formatFigure(value) : "unavailable");
  }
  for (Row &row : rows)
    row.emplace_back();
  return formatRows(rows);
}

/// Those that have the same obstacle are named together.
std::string obstaclesOf(const Report &report) {
  std::vector<std::pair<std::string, Row>> groups;
  const auto add = [&](const std::string &name, const std::optional<Obstacle> &obstacle) {
    if (!obstacle)
      return;
    const std::string why = fmt::format("{}\n  {}", obstacle->reason, obstacle->remedy);
    auto group = std::ranges::find(groups, why, [](auto &it) { return it.first; });
    (group == groups.end() ? groups.emplace_back(why, Row()) : *group).second.push_back(name);
  };
  add("roofline", report.noRoofline);
  for (const CounterReport &counter : report.counters)
    add(counter.name, counter.obstacle);
  std::string text;
  for (const auto &[why, names] : groups)
    text += fmt::format("\n{} unavailable: {}\n", fmt::join(names, ", "), why);
  return text;
}

} // namespace

const char *KernelReport::bound() const {
  return !hasRoofline() ? nullptr : isComputeBound() ? "compute" : "memory";
}

double KernelReport::limitSeconds() const {
  return hasRoofline() ? std::max(flops / peak, bytes / bandwidth) : kUnknown;
}

std::string KernelReport::source() const {
  if (const std::vector<std::string> nodes = nodeNamesOf(lines); !nodes.empty())
    return abbreviateNodes(nodes);
  std::string text;
  for (size_t first = 0, last = 0; first < lines.size(); first = ++last) {
    const auto &[file, line, column] = lines[first];
    while (last + 1 < lines.size() && lines[last + 1].file == file &&
           lines[last + 1].line == lines[last].line + 1)
      ++last;
    const bool isSameFile = first > 0 && lines[first - 1].file == file;
    text += isSameFile ? fmt::format(",{}", line)
                       : fmt::format("{}{}:{}", first > 0 ? " " : "", file, line);
    if (last > first)
      text += fmt::format("-{}", lines[last].line);
  }
  return text;
}

Obstacle Obstacle::of(const Error &error) {
  return {error.message, fmt::format("{}", fmt::join(error.notes, "; "))};
}

std::string formatFigure(double figure) {
  if (!isKnown(figure))
    return "-";
  return figure >= 100 ? fmt::format("{:.0f}", figure) : fmt::format("{:.3g}", figure);
}

std::string toTable(const Report &report) {
  std::string text = fmt::format(
      "{} on {} ({}): {}\n\n", printable(report.function), report.device, report.deviceDescription,
      report.times.samples > 0 ? formatSeconds(report.times.median) + " for each call"
                               : "exact counts, and no times");
  if (report.kernels.empty())
    return text + "It has no kernels.\n";
  text += kernelTable(report);
  if (!report.counters.empty())
    text += "\n" + counterTable(report);
  return text + obstaclesOf(report);
}

} // namespace tw::profile
