#include "cli/Command.h"
#include "target/Target.h"

#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

namespace tw::cli {
namespace {

/// One chip. The table shows the same fields as the JSON.
using Record = nlohmann::ordered_json;

Record recordOf(const CpuChip &chip) {
  return {{"target", fmt::format("cpu:{}", chip.name)},
          {"vector_bytes", chip.vectorBytes},
          {"vector_registers", chip.vectorRegisters},
          {"l1_bytes", chip.level1Bytes},
          {"l2_bytes", chip.level2Bytes},
          {"triple", chip.triple}};
}

Record recordOf(const NvidiaChip &chip) {
  constexpr std::array kReach{"later chips", "its family", "this chip"};
  return {{"target", fmt::format("cuda:{}", chip.name)},
          {"lowest_ptx", fmt::format("{}.{}", chip.lowestPtx / 10, chip.lowestPtx % 10)},
          {"threads_per_block", chip.limits.maxThreadsPerGroup},
          {"shared_bytes_per_block", chip.limits.sharedBytesPerGroup},
          {"async_copy", chip.hasAsyncCopy},
          {"runs_on", kReach[static_cast<int>(chip.reach)]}};
}

/// The records of each back end. A target without a chip stands for all of its back end's.
Result<std::vector<Record>> selectRecords(const std::string &name) {
  std::optional<Target> wanted;
  if (!name.empty()) {
    TW_TRY(wanted, Target::parse(name));
  }
  std::vector<Record> groups;
  auto add = [&](BackendKind backend, auto chips, const auto *only) {
    if (wanted && wanted->backend != backend)
      return;
    Record &group = groups.emplace_back();
    for (const auto &chip : only ? std::span(only, 1) : chips)
      group.push_back(recordOf(chip));
  };
  add(BackendKind::Cpu, cpuChips(), wanted.value_or(Target()).cpu);
  add(BackendKind::Cuda, nvidiaChips(), wanted.value_or(Target()).nvidia);
  return groups;
}

std::string formatTable(const Record &records) {
  std::vector<std::string> lines(records.size() + 1);
  for (const auto &column : records.front().items()) {
    std::vector<std::string> cells{column.key()};
    size_t start = 0;
    for (const Record &record : records) {
      const Record &value = record[column.key()];
      cells.push_back(value.is_string() ? value.get<std::string>() : value.dump());
    }
    for (const std::string &line : lines)
      start = std::max(start, line.empty() ? 0 : line.size() + 2);
    for (size_t row = 0; row < lines.size(); ++row)
      lines[row] = fmt::format("{:{}}{}", lines[row], start, cells[row]);
  }
  return fmt::format("{}\n", fmt::join(lines, "\n"));
}

struct Targets {
  std::string name;
  bool asJson = false;

  Status run() const {
    TW_TRY(const std::vector<Record> groups, selectRecords(name));
    Record all = Record::array();
    std::vector<std::string> tables;
    for (const Record &group : groups) {
      all.insert(all.end(), group.begin(), group.end());
      tables.push_back(formatTable(group));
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
           {"--json", &targets->asJson, "Write a JSON list instead of tables"}},
          [targets] { return targets->run(); }};
}

} // namespace tw::cli
