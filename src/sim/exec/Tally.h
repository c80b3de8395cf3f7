#pragma once

#include "sim/Simulator.h"

#include <array>

namespace tw::sim {

/// The counters of one thread of the simulator, in the form that is cheapest to add to.
struct Tally {
  struct Traffic {
    int64_t globalBytes = 0;
    int64_t globalSectors = 0;
    int64_t sharedBytes = 0;
  };

  Traffic loads;
  Traffic stores;
  int64_t bankConflicts = 0;
  std::array<int64_t, 256> instructions{}; // by Step::opcode

  void addTo(Counters &counters) const;
};

} // namespace tw::sim
