// One launch on arrays in host memory, for `tilewright sim` and `tw.sim.launch`.
#pragma once

#include "sim/Simulator.h"

#include <variant>

namespace tw::sim {

/// Passed as its address, and updated in place. Buffers may overlap.
struct HostBuffer {
  std::span<std::byte> bytes;
  bool isReadOnly = false;
};

/// A scalar or a struct, which must have exactly its parameter's size.
struct RawValue {
  std::vector<std::byte> bytes;
};

/// An integer or a float takes the size of its parameter.
using HostArgument = std::variant<HostBuffer, RawValue, int64_t, uint64_t, double>;

/// The launch limits are those of the chip that the PTX targets.
Result<Counters> launchOnHost(std::string ptx, std::string fileName, std::string_view kernelName,
                              const LaunchOptions &options,
                              std::span<const HostArgument> arguments);

} // namespace tw::sim
