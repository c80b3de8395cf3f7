#include "target/Target.h"

#include <fmt/ranges.h>

#include <charconv>
#include <optional>
#include <vector>

namespace tw {
namespace {

/// Removes `separator` and what follows it from `text`, and returns the latter.
std::optional<std::string_view> splitOff(std::string_view &text, char separator) {
  const size_t at = text.find(separator);
  if (at == std::string_view::npos)
    return std::nullopt;
  const std::string_view rest = text.substr(at + 1);
  text = text.substr(0, at);
  return rest;
}

template <typename Chip>
Result<const Chip *> findChip(std::span<const Chip> chips, std::string_view name,
                              BackendKind backend) {
  std::vector<std::string_view> names;
  for (const Chip &chip : chips) {
    if (chip.name == name)
      return &chip;
    names.push_back(chip.name);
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
  return version;
}

} // namespace

std::string_view nameOf(BackendKind backend) {
  return backend == BackendKind::Cpu ? "cpu" : "cuda";
}

Result<Target> Target::parse(std::string_view text) {
  const auto option = splitOff(text, '+');
  const auto chip = splitOff(text, ':');
  Target target;
  if (text == nameOf(BackendKind::Cuda))
    target.backend = BackendKind::Cuda;
  else if (text == "sim")
    return fail(ErrorKind::Input, "'sim' is a device, not a target")
        .note("run a target such as cuda:sm_90a on the device sim");
  else if (text != nameOf(BackendKind::Cpu))
    return fail(ErrorKind::Input, "unknown target '{}'", text)
        .note("write cpu or cuda, with a chip if you wish: cpu:x86-64-v3, cuda:sm_80");

  if (chip && target.backend == BackendKind::Cpu) {
    TW_TRY(target.cpu, findChip(cpuChips(), *chip, target.backend));
  } else if (chip) {
    TW_TRY(target.nvidia, findChip(nvidiaChips(), *chip, target.backend));
  }
  if (option) {
    TW_TRY(target.ptxVersion, parsePtxOption(*option, target));
  }
  return target;
}

std::string Target::str() const {
  std::string text(nameOf(backend));
  if (hasChip())
    text += fmt::format(":{}", cpu != nullptr ? cpu->name : nvidia->name);
  if (ptxVersion != 0)
    text += fmt::format("+ptx{}", ptxVersion);
  return text;
}

} // namespace tw
