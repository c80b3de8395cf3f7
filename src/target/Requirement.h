// What an instruction asks of an NVIDIA target, and the versions of PTX.
//
//   {.sm = 80, .ptx = 70}                 sm_80 or later
//   {.ptx = 80, .exact = {90}}            sm_90a alone
//   {.ptx = 86, .families = {100, 110}}   the `a` and `f` targets of sm_100, sm_103 and sm_110
#pragma once

#include "target/Target.h"

namespace tw {

struct Requirement {
  int sm = 0;
  int ptx = 0;
  /// If either list has entries, the target must be in one. sm_101 counts as sm_110.
  std::array<int, 3> exact{};
  std::array<int, 4> families{};
  /// For an instruction that later chips had first: the version that brought it to `sm` itself.
  int ptxOnLeastSm = 0;

  bool allows(const NvidiaChip &chip) const;
  int ptxOn(const NvidiaChip &chip) const;
  /// The chips that it allows, in words.
  std::string describeChips() const;
};

/// The record under the name that CUDA 13 and PTX 9.0 use: that of sm_110a for sm_101a.
const NvidiaChip &underCurrentName(const NvidiaChip &chip);

struct PtxVersion {
  int number;            // 88
  std::string_view cuda; // "12.9": the first toolkit and driver that take it
};

/// Those that we can write, from the oldest.
std::span<const PtxVersion> ptxVersions();
/// "8.8" for 88.
std::string dottedVersion(int ptxVersion);
/// "PTX 8.8 needs CUDA 12.9 or later", for code that starts with `.version 8.8`.
std::string cudaNeededBy(std::string_view ptx);

} // namespace tw
