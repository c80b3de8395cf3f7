// Small kernels that find a GPU's limits, as source for runtime::Gpu::compile. Each is
//
//   probe(memory, count)
//
// and gives each thread 16 bytes of the memory.
#pragma once

#include "runtime/Module.h"

#include <map>

namespace tw::profile {

struct ProbeKernels {
  static constexpr int kThreads = 256;
  static constexpr int kBytesOfThread = 16;

  /// `count` rounds of nothing but arithmetic.
  struct Loop {
    std::string text;
    int64_t flops; // of a round, for each thread
  };

  std::string fill;
  /// To `count` bytes further on.
  std::string copy;
  /// Takes a time that grows with `count`, and uses no memory.
  std::string stall;
  /// What it counts in a second, if it has a clock to go by.
  std::optional<double> stallRate;
  std::map<runtime::Arithmetic, Loop> loops;
};

/// Dots are those of wgmma where the chip has it, and else those of mma.sync.
ProbeKernels ptxProbes(const NvidiaChip &chip);
/// In C, which has no dots.
ProbeKernels portableProbes();

} // namespace tw::profile
