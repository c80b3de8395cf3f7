#pragma once

#include <filesystem>
#include <optional>
#include <string_view>

namespace tw::runtime {

/// The cores' worth of time that cgroups allow a process, rounded up. `membership` is the text of
/// its /proc/self/cgroup, and `mount` is where the groups are: /sys/fs/cgroup.
std::optional<int> cgroupCores(std::string_view membership, const std::filesystem::path &mount);

} // namespace tw::runtime
