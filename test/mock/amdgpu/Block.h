// The threads of one block. A lane runs until it meets a barrier, or an instruction of its wave.
#pragma once

#include "Emulator.h"
#include "support/Error.h"

#include <cstring>
#include <span>

namespace tw::amdgpu {

/// The result of an intrinsic in one lane, and then its operands.
struct Slots {
  static constexpr int kResult = 0;
  static constexpr size_t kBytes = 32;
  std::array<std::array<std::byte, kBytes>, 8> values;

  template <typename T>
  T get(int slot, size_t element = 0) const {
    T value;
    std::memcpy(static_cast<void *>(&value), &values[slot][element * sizeof(T)], sizeof(T));
    return value;
  }
  template <typename T>
  void setResult(T value, size_t element = 0) {
    std::memcpy(&values[kResult][element * sizeof(T)], static_cast<void *>(&value), sizeof(T));
  }
};

struct Place {
  const Launch *launch;
  std::array<unsigned, 3> block;
  unsigned thread; // counted through the block
  unsigned lane;
};

/// One call of an intrinsic in the code. With neither function, it is a barrier.
struct Operation {
  std::function<void(Slots &, const Place &)> inLane;
  std::function<Status(std::span<Slots *const>)> inWave;
  /// If not 0, the first operand is the address of so many bytes of shared memory that it reads.
  size_t sharedBytesRead = 0;
};

struct HostKernel {
  void (*entry)(void **parameters);
  unsigned lanes;
  size_t staticSharedBytes;
  std::vector<std::span<const std::byte>> globals; // of its module
};

/// All blocks take turns in the same memory.
std::byte *sharedMemory();
Status runGrid(const HostKernel &kernel, const Launch &launch);

/// The two functions that kernels call.
void perform(const Operation *operation, Slots *slots);
enum AccessFlags : uint8_t { kIsStore = 1, kIsShared = 2 };
void checkAccess(const std::byte *start, uint64_t bytes, uint64_t alignment, uint64_t flags);

} // namespace tw::amdgpu
