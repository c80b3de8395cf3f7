// What a device can do at most, measured when it is asked.
#pragma once

#include "runtime/Device.h"
#include "runtime/Module.h"

namespace tw::profile {

class Limits {
public:
  virtual ~Limits() = default;
  /// In operations per second. A multiply and add counts as two.
  virtual Result<double> peak(runtime::Arithmetic arithmetic) = 0;
  /// In bytes read and written per second, by a copy whose two sides take `footprint` together.
  virtual Result<double> bandwidth(int64_t footprint) = 0;
};

/// On all threads of the pool. Its 8- and 16-bit dots are those of integers.
std::unique_ptr<Limits> cpuLimits(const CpuChip &chip);

} // namespace tw::profile
