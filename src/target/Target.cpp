#include "target/Target.h"

#include "target/Requirement.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <optional>
#include <vector>

namespace tw {
namespace {

constexpr std::array<std::string_view, 5> kBackendNames{"cpu", "cuda", "cutile", "rocm", "xe"};

/// Removes `separator` and what follows it from `text`, and returns the latter.
std::optional<std::string_view> splitOff(std::string_view &text, char separator) {
  const size_t at = text.find(separator);
  if (at == std::string_view::npos)
    return std::nullopt;
  const std::string_view rest = text.substr(at + 1);
  text = text.substr(0, at);
  return rest;
}

Result<BackendKind> parseBackend(std::string_view name) {
  if (const auto *found = std::ranges::find(kBackendNames, name); found != kBackendNames.end())
    return static_cast<BackendKind>(found - kBackendNames.begin());
  for (const auto &[device, target] :
       {std::pair("sim", "cuda:sm_90a"), {"hip", "rocm"}, {"opencl", "xe"}})
    if (name == device)
      return fail(ErrorKind::Input, "'{}' is a device, not a target", name)
          .note("run a target such as {} on the device {}", target, name);
  return fail(ErrorKind::Input, "unknown target '{}'", name)
      .note("write cpu or cuda (or cutile, rocm or xe), with a chip if you wish: cpu:x86-64-v3, "
            "cuda:sm_80");
}

Result<Target> findChip(BackendKind backend, std::string_view name) {
  std::vector<std::string_view> names;
  for (const Target &target : targetsOf(backend)) {
    if (target.chipName() == name)
      return target;
    names.push_back(target.chipName());
  }
  return fail(ErrorKind::Input, "unknown chip '{}' for the {} backend", name, nameOf(backend))
      .note("its chips are {}", fmt::join(names, ", "));
}

Result<int> parsePtxOption(std::string_view option, const Target &target) {
  constexpr std::string_view kPrefix = "ptx";
  if (target.backend != BackendKind::Cuda)
    return fail(ErrorKind::Input, "unknown option '+{}': the {} backend has none", option,
                nameOf(target.backend));
  int version = 0;
  if (!option.starts_with(kPrefix) ||
      std::from_chars(option.begin() + kPrefix.size(), option.end(), version).ptr != option.end() ||
      version <= 0)
    return fail(ErrorKind::Input, "unknown option '+{}' for the cuda backend", option)
        .note("its option is the PTX version, such as +ptx88 for 8.8");
  if (target.nvidia != nullptr && version < target.nvidia->lowestPtx)
    return fail(ErrorKind::Input, "{} needs +ptx{} or later, not +{}", target.nvidia->name,
                target.nvidia->lowestPtx, option);
  std::vector<int> usable;
  for (const PtxVersion &known : ptxVersions())
    if (target.nvidia == nullptr || known.number >= target.nvidia->lowestPtx)
      usable.push_back(known.number);
  if (!std::ranges::binary_search(usable, version))
    return fail(ErrorKind::Input, "cannot write code for +{}", option)
        .note("the versions are {}", fmt::join(usable, ", "));
  return version;
}

} // namespace

std::string_view nameOf(BackendKind backend) { return kBackendNames[static_cast<size_t>(backend)]; }

std::vector<Target> targetsOf(BackendKind backend) {
  std::vector<Target> targets;
  const auto add = [&](auto chips, auto field) {
    for (const auto &chip : chips)
      targets.emplace_back(Target{.backend = backend}).*field = &chip;
  };
  if (backend == BackendKind::Cpu)
    add(cpuChips(), &Target::cpu);
  else if (backend == BackendKind::Rocm)
    add(amdChips(), &Target::amd);
  else if (backend == BackendKind::Xe)
    add(intelChips(), &Target::intel);
  else
    add(nvidiaChips(), &Target::nvidia);
  return targets;
}

Result<Target> Target::parse(std::string_view text) {
  const auto option = splitOff(text, '+');
  const auto chip = splitOff(text, ':');
  Target target;
  TW_TRY(target.backend, parseBackend(text));
  if (chip) {
    TW_TRY(target, findChip(target.backend, *chip));
  }
  if (option) {
    TW_TRY(target.ptxVersion, parsePtxOption(*option, target));
  }
  return target;
}

std::string Target::str() const {
  std::string text(nameOf(backend));
  if (hasChip())
    text += fmt::format(":{}", chipName());
  if (ptxVersion != 0)
    text += fmt::format("+ptx{}", ptxVersion);
  return text;
}

std::string_view Target::chipName() const {
  return cpu ? cpu->name : nvidia ? nvidia->name : amd ? amd->name : intel ? intel->name : "";
}

const GpuLimits *Target::gpuLimits() const {
  return nvidia ? &nvidia->limits : amd ? &amd->limits : intel ? &intel->limits : nullptr;
}

} // namespace tw
