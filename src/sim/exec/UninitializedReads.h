// Compilers read ahead, and kernels compute rows that they never store, so a read of bytes that
// nothing has written is a fault only if it matters. A launch that makes such reads is repeated
// with other bytes in their place. If it then ends differently, bisection finds the read to blame.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

namespace tw::sim {

struct UninitializedReads {
  enum class Treatment : uint8_t { Keep, Replace, Report };

  /// Counts a read.
  Treatment next() {
    const int64_t number = count.fetch_add(1, std::memory_order_relaxed);
    return number == reported  ? Treatment::Report
           : number < replaced ? Treatment::Replace
                               : Treatment::Keep;
  }

  std::atomic<int64_t> count = 0;
  /// This many reads, from the first on, give `filler`.
  int64_t replaced = 0;
  std::byte filler{};
  int64_t reported = -1;
};

} // namespace tw::sim
