#pragma once

#include "sim/ptx/Program.h"

namespace tw::sim {

/// %tid.x and its kin.
struct SpecialRegister {
  std::string_view name;
  Preset::Compute compute;
  uint64_t value = 0;
  /// If so, it is computed at each read.
  bool changes = false;
};

const SpecialRegister *findSpecialRegister(std::string_view name);

// The presets for the addresses of variables.
uint64_t localAddress(const Warp &warp, int lane, uint64_t offset);
uint64_t sharedAddress(const Warp &warp, int lane, uint64_t variable);

} // namespace tw::sim
