// A barrier in shared memory. A phase ends once enough threads have arrived and all the bytes that
// were announced have come; the next begins at once. Who waits for a phase learns all that was
// behind its arrivals, and that its copies are complete.
#pragma once

#include "sim/exec/Clock.h"

namespace tw::sim {

struct Mbarrier {
  static constexpr int64_t kMaxCount = (1 << 20) - 1;

  /// Stands for the copies that signal this barrier. Its time is the phase.
  Actor copier;
  int64_t expected = 0;
  int64_t pending = 0;
  int64_t pendingBytes = 0;
  Knowledge arriving;
  Knowledge passedOn;

  uint32_t phase() const { return copier.now; }

  void advanceIfComplete() {
    if (pending != 0 || pendingBytes != 0)
      return;
    pending = expected;
    arriving.add(copier.before(++copier.now));
    passedOn = arriving;
  }
};

} // namespace tw::sim
