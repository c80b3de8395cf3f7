// One call of a function, on its way from the caller's arrays to the launches on a device.
#pragma once

#include "support/ArrayView.h"
#include "support/Signature.h"

#include <array>
#include <memory_resource>
#include <vector>

namespace tw::runtime {

class StepObserver;

/// An argument or a result.
struct Slot {
  const Parameter *parameter;
  ArrayView array;
  /// The kernels cannot use the array where it is, and work on a copy.
  bool needsCopy = false;
};

/// Lives on the caller's stack, with room enough that an ordinary call allocates nothing.
class Call {
  std::array<std::byte, 4096> room;
  std::pmr::monotonic_buffer_resource arena{room.data(), room.size()};

public:
  explicit Call(const Signature &signature) : signature(signature) {}

  std::span<Slot> arguments() { return std::span(slots).first(signature.arguments.size()); }
  std::span<Slot> results() { return std::span(slots).subspan(signature.arguments.size()); }
  /// Memory that lasts as long as the call.
  std::pmr::memory_resource *memory() { return &arena; }

  const Signature &signature;
  std::pmr::vector<Slot> slots{&arena}; // the arguments, then the results
  std::pmr::vector<int64_t> symbols{&arena};
  StepObserver *observer = nullptr;
};

} // namespace tw::runtime
