// One launch on arrays in host memory, for `tilewright sim` and `tw.sim.launch`.
#pragma once

#include "sim/Simulator.h"
#include "sim/TensorMap.h"

#include <optional>
#include <variant>

namespace tw::sim {

/// Passed as its address, and updated in place. Buffers may overlap.
struct HostBuffer {
  std::span<std::byte> bytes;
  bool isReadOnly = false;
  /// Where in the bytes the address points.
  size_t offset = 0;
  /// If there is one, it is given that address and is passed in its place.
  std::optional<TensorMap> map;
  /// Its bytes count as never written.
  bool isUninitialized = false;
};

/// A scalar or a struct, which must have exactly its parameter's size.
struct RawValue {
  std::vector<std::byte> bytes;
};

/// An integer or a float takes the size of its parameter.
using HostArgument = std::variant<HostBuffer, RawValue, int64_t, uint64_t, double>;

struct HostLaunch {
  std::string ptx;
  std::string fileName;
  std::string kernel;
  Dim3 grid;
  Dim3 block;
  /// If not given, a kernel that has dynamic shared memory gets all that its chip allows.
  std::optional<int64_t> dynamicSharedBytes;
  int64_t stepLimit = kDefaultStepLimit;
  std::optional<Dim3> cluster;
  std::vector<HostArgument> arguments;

  /// The launch limits are those of the chip that the PTX targets.
  Result<Counters> run() const;
};

} // namespace tw::sim
