// What a kernel takes of one of an NVIDIA GPU's cores. It is read from the cubin, with no GPU.
#pragma once

#include "profile/Report.h"

namespace tw::profile {

struct CoreRecord {
  int sm;
  const char *cuptiName; // of the best-known chip of the kind
  int mostWarps;
  int mostBlocks;
};

/// Null for a chip from before sm_75.
const CoreRecord *coreRecordOf(const NvidiaChip &chip);

/// The share of a core's warps that such blocks can fill.
double occupancyOf(const Resources &block, const NvidiaChip &chip);

/// Nothing unless the launch has a cubin that runs on `device`: PTX is assembled anew for it.
std::optional<Resources> resourcesOf(const runtime::Launch &launch, const runtime::Variant &variant,
                                     std::span<const int64_t> symbols, const NvidiaChip &device);

} // namespace tw::profile
