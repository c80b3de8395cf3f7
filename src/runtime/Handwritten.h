#pragma once

#include "runtime/Module.h"

#include <algorithm>

namespace tw::runtime {

/// Whether it was made from gpu.modules. A tuned module has binaries too, but only cutile's.
inline bool isHandwritten(const Module &module) {
  return std::ranges::any_of(module.binaries(), [](const auto &binary) {
    return binary->target.backend != BackendKind::CuTile;
  });
}

} // namespace tw::runtime
