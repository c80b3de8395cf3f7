// A decoded module. Nothing in it changes while kernels run.
#pragma once

#include "sim/Simulator.h"
#include "sim/ptx/Lanes.h"
#include "sim/ptx/SourceMap.h"
#include "sim/ptx/Types.h"

#include <algorithm>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

namespace tw::sim {

class Warp;

/// Carries out a step for the given lanes. It has its operands bound already.
using Action = std::function<void(Warp &, LaneMask)>;

/// One PTX instruction becomes one or more steps: `add.ftz.f32` flushes, adds and flushes again.
struct Step {
  static constexpr Slot kUnguarded = ~Slot{0};
  /// The `opcode` of each step of an instruction but one.
  static constexpr uint8_t kUncounted = 255;

  Action action;
  Slot guard = kUnguarded;
  LaneMask guardInversion = 0;
  /// Of a warp's diverged lanes, those at the lowest rank run first; see Ranking.h.
  uint32_t rank = 0;
  int line = 0;
  uint8_t opcode = kUncounted;
  /// Where it can go: to the next step, and to a range of its function's `targets`.
  bool fallsThrough = true;
  uint32_t firstTarget = 0;
  uint32_t targetCount = 0;
};

/// A row that holds its value from the start of a function: a literal, %tid.x, a local's address.
struct Preset {
  using Compute = uint64_t (*)(const Warp &, int lane, uint64_t value);

  Slot slot;
  bool isWide;
  uint64_t value;
  Compute compute = nullptr; // if null, each lane holds `value`
};

/// Some bytes of a state space.
struct Extent {
  uint64_t start = 0;
  uint64_t size = 0;
  std::string_view name;

  uint64_t end() const { return start + size; }
  bool contains(Address address, uint64_t bytes) const {
    return bytes <= size && address - start <= size - bytes;
  }
};

inline bool haveSameSizes(std::span<const Extent> a, std::span<const Extent> b) {
  return std::ranges::equal(a, b, {}, &Extent::size, &Extent::size);
}

struct Function {
  std::string_view name;
  int line = 0;
  bool isKernel = false;
  bool isDefined = false;
  /// A kernel's are in the param space. Those of a device function are among its locals.
  std::vector<Extent> parameters;
  std::vector<Extent> results;

  std::vector<Step> steps;
  std::vector<uint32_t> targets; // of its branches, as indices of steps
  std::vector<Preset> presets;
  uint32_t registerBytes = 0;
  uint64_t localBytes = 0;
  uint64_t localAlignment = 1;

  std::vector<const Function *> callees;
  bool callsThroughPointers = false;
  bool hasAsyncActors = false;         // bulk copies, wgmma or tcgen05
  std::vector<size_t> sharedVariables; // those it names, as indices into the program's
};

/// The address of a program's first function. The others follow, one byte apart.
inline constexpr Address kFirstFunction = genericBase(Space::Generic);

struct SharedVariable {
  std::string_view name;
  uint64_t size;
  uint64_t alignment;
  bool isDynamic;
};

struct Kernel {
  const Program *program = nullptr;
  const Function *entry = nullptr;
  std::vector<Type> parameterTypes;
  std::optional<Dim3> requiredBlock;
  std::optional<Dim3> largestBlock;
  Dim3 cluster;
  std::optional<uint64_t> mostRegisters;
  uint64_t leastBlocksPerCore = 1;
  /// Whether it, or a function that it calls, has.
  bool hasAsyncActors = false;

  /// The address of each of the program's shared variables that this kernel can reach.
  std::vector<uint64_t> sharedAddresses;
  std::vector<Extent> staticShared;
  bool hasDynamicShared = false;
  uint64_t dynamicSharedStart = 0;

  int64_t staticSharedBytes() const;
};

struct Program {
  std::string name;
  std::string text;
  std::string_view target;
  DeviceMemory *memory = nullptr;

  std::deque<Function> functions;
  std::deque<Kernel> kernels;
  std::vector<SharedVariable> sharedVariables;
  std::vector<Address> globalVariables;
  std::vector<std::byte> constBytes;
  std::vector<Extent> constVariables;
  SourceMap sources;

  /// A line's place, and its text with the blanks tidied, for reports.
  SourceLocation locate(int line) const;
  std::string quote(int line) const;

  /// Places the shared variables that the kernel and its callees name, and notes their actors.
  void link(Kernel &kernel) const;
};

} // namespace tw::sim
