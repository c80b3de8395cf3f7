#include "runtime/cpu/ThreadCount.h"

#include "runtime/Device.h"
#include "support/Files.h"
#include "support/SizeExpr.h"

#include <sched.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <sstream>

namespace fs = std::filesystem;

namespace tw::runtime {
namespace {

/// Version 2 has "QUOTA PERIOD" in one file, and version 1 a file for each.
std::optional<int> quotaOf(const fs::path &group) {
  std::stringstream text;
  for (const char *name : {"cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us"})
    text << readFile(group / name).value_or("") << ' ';
  int64_t quota = 0;
  int64_t period = 0;
  if (text >> quota >> period && quota > 0 && period > 0)
    return static_cast<int>(ceilDiv(quota, period));
  return std::nullopt;
}

int affinityCores() {
  std::array<cpu_set_t, 8> mask{}; // as many processors as Linux can have
  if (sched_getaffinity(0, sizeof mask, mask.data()) != 0)
    return 1;
  return CPU_COUNT_S(sizeof mask, mask.data());
}

} // namespace

std::optional<int> cgroupCores(std::string_view membership, const fs::path &mount) {
  std::optional<int> cores;
  std::istringstream lines{std::string(membership)};
  for (std::string id, controllers, path; std::getline(lines, id, ':') &&
                                          std::getline(lines, controllers, ':') &&
                                          std::getline(lines, path);) {
    if (!controllers.empty() && ("," + controllers + ",").find(",cpu,") == std::string::npos)
      continue;
    // Each ancestor's limit holds too. In a container, the mount itself may be the process's group.
    for (fs::path group = fs::path(path).relative_path();; group = group.parent_path()) {
      if (const auto quota = quotaOf(mount / controllers / group))
        cores = std::min(*quota, cores.value_or(*quota));
      if (group.empty())
        break;
    }
  }
  return cores;
}

int defaultThreadCount() {
  int threads = affinityCores();
  if (const auto cores = cgroupCores(readFile("/proc/self/cgroup").value_or(""), "/sys/fs/cgroup"))
    threads = std::min(threads, *cores);
  if (const char *text = std::getenv("TILEWRIGHT_NUM_THREADS"))
    if (const long limit = std::strtol(text, nullptr, 10); limit > 0)
      threads = static_cast<int>(std::min<long>(threads, limit));
  return threads;
}

} // namespace tw::runtime
