#include "cli/Command.h"
#include "target/MatrixInstructions.h"
#include "target/Requirement.h"

#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

namespace tw::cli {
namespace {

/// One chip. The table shows the same fields as the JSON.
using Record = nlohmann::ordered_json;

Record cpuRecordOf(const Target &target) {
  const CpuChip &chip = *target.cpu;
  return {{"target", target.str()},
          {"vector_bytes", chip.vectorBytes},
          {"vector_registers", chip.vectorRegisters},
          {"l1_bytes", chip.level1Bytes},
          {"l2_bytes", chip.level2Bytes},
          {"triple", chip.triple}};
}

std::string reachOf(const Target &target) {
  if (target.nvidia == nullptr)
    return target.amd != nullptr ? "this chip" : "Intel's GPUs, as SPIR-V";
  std::vector<std::string_view> chips;
  for (const NvidiaChip &chip : nvidiaChips())
    if (chip.reach == NvidiaChip::Reach::Later && chip.sm >= target.nvidia->sm &&
        target.nvidia->cubinRunsOn(chip.sm))
      chips.push_back(chip.name);
  std::string cubin = fmt::to_string(fmt::join(chips, " "));
  if (target.backend == BackendKind::CuTile)
    return cubin + "; later ones from bytecode";
  if (target.nvidia->reach == NvidiaChip::Reach::Later)
    return cubin + "; later ones from PTX";
  return cubin;
}

Record gpuRecordOf(const Target &target) {
  Target used = target;
  if (target.backend == BackendKind::CuTile) // NVIDIA's compiler uses all that the chip has.
    used.nvidia = bestNvidiaChip(target.nvidia->sm);
  const GpuLimits &limits = *used.gpuLimits();
  Record record{{"target", target.str()}};
  if (target.backend == BackendKind::Cuda)
    record["lowest_ptx"] = dottedVersion(target.nvidia->lowestPtx);
  record["lanes"] = limits.lanesPerSubgroup;
  record["threads"] = limits.maxThreadsPerGroup;
  record["shared_bytes"] = limits.sharedBytesPerGroup;
  record["static_shared_bytes"] = limits.staticSharedBytes;
  record["cluster"] = limits.maxGroupsPerCluster;
  record["runs_on"] = reachOf(target);
  Record &matrix = record["matrix"] = Record::object();
  for (const auto &[name, inputTypes] : matrixInstructionsOf(used))
    matrix[std::string(name)] = inputTypes;
  return record;
}

/// CUDA Tile is for chips from sm_80, and knows no `a` or `f` targets.
bool isListed(const Target &target) {
  return target.backend != BackendKind::CuTile ||
         (target.nvidia->sm >= 80 && target.nvidia->reach == NvidiaChip::Reach::Later);
}

/// The records of each back end. A target without a chip stands for all of its back end's.
Result<std::vector<Record>> selectRecords(const std::string &name) {
  std::optional<Target> wanted;
  if (!name.empty()) {
    TW_TRY(wanted, Target::parse(name));
  }
  std::vector<Record> groups;
  using enum BackendKind;
  for (const BackendKind backend : {Cpu, Cuda, CuTile, Rocm, Xe}) {
    if (wanted && wanted->backend != backend)
      continue;
    const bool isNamed = wanted && wanted->hasChip();
    Record &group = groups.emplace_back();
    for (const Target &target : isNamed ? std::vector{*wanted} : targetsOf(backend))
      if (isNamed || isListed(target))
        group.push_back(backend == Cpu ? cpuRecordOf(target) : gpuRecordOf(target));
  }
  return groups;
}

std::string cellOf(const Record &value) {
  if (!value.is_object())
    return value.is_string() ? value.get<std::string>() : value.dump();
  std::vector<std::string> parts;
  for (const auto &item : value.items())
    parts.push_back(fmt::format("{}: {}", item.key(),
                                fmt::join(item.value().get<std::vector<std::string>>(), " ")));
  return parts.empty() ? "none" : fmt::to_string(fmt::join(parts, "; "));
}

using Rows = std::vector<std::vector<std::string>>;

/// The first has the names of the fields.
Rows rowsOf(const Record &records) {
  Rows rows(records.size() + 1);
  for (const auto &column : records.front().items()) {
    rows.front().push_back(column.key());
    for (size_t index = 0; index < records.size(); ++index)
      rows[index + 1].push_back(cellOf(records[index][column.key()]));
  }
  return rows;
}

std::string formatTable(const Rows &rows) {
  std::vector<std::string> lines(rows.size());
  for (size_t column = 0; column < rows.front().size(); ++column) {
    size_t start = 0;
    for (const std::string &line : lines)
      start = std::max(start, line.empty() ? 0 : line.size() + 2);
    for (size_t row = 0; row < lines.size(); ++row)
      lines[row] = fmt::format("{:{}}{}", lines[row], start, rows[row][column]);
  }
  return fmt::format("{}\n", fmt::join(lines, "\n"));
}

std::string formatMarkdown(Rows rows) {
  rows.emplace(rows.begin() + 1, rows.front().size(), "---");
  std::string text;
  for (const std::vector<std::string> &row : rows)
    text += fmt::format("| {} |\n", fmt::join(row, " | "));
  return text;
}

struct Targets {
  std::string name;
  bool asJson = false;
  bool asMarkdown = false;

  Status run() const {
    TW_TRY(const std::vector<Record> groups, selectRecords(name));
    Record all = Record::array();
    std::vector<std::string> tables;
    for (const Record &group : groups) {
      all.insert(all.end(), group.begin(), group.end());
      tables.push_back(asMarkdown ? formatMarkdown(rowsOf(group)) : formatTable(rowsOf(group)));
    }
    return writeOutput("", asJson ? all.dump(2) + "\n" : fmt::to_string(fmt::join(tables, "\n")));
  }
};

} // namespace

Command targetsCommand() {
  auto targets = std::make_shared<Targets>();
  return {"targets",
          "List the chips that can be compiled for",
          {{"[TARGET]", &targets->name, "Only this back end or chip"},
           {"--json", &targets->asJson, "Write a JSON list instead of tables"},
           {"--markdown", &targets->asMarkdown, "Write the tables in Markdown"}},
          [targets] { return targets->run(); }};
}

} // namespace tw::cli
