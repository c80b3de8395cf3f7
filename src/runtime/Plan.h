// Turns the steps of a variant into launches, for any device.
#pragma once

#include "runtime/Call.h"
#include "runtime/Module.h"
#include "runtime/StepObserver.h"

#include <algorithm>
#include <cstring>

namespace tw::runtime {

struct CallOptions;

/// The code and constants of a variant, on a device.
class LoadedVariant {
public:
  virtual ~LoadedVariant() = default;
  /// Marks the arrays that need a copy whatever layout the code was compiled for.
  virtual void markCopies(Call &call, const CallOptions &options) const = 0;
  /// The arrays of `call` have been checked, and marked where they need a copy.
  virtual Status run(Call &call, const CallOptions &options) const = 0;
};

/// In the order of their ordinals.
inline std::vector<const Launch *> launchesOf(const Variant &variant) {
  std::vector<const Launch *> launches;
  for (const Step &step : variant.steps)
    for (const Alternative &alternative : step.alternatives)
      for (const Launch &launch : alternative.launches)
        launches.push_back(&launch);
  return launches;
}

/// Addresses on the device.
struct PlanMemory {
  const std::byte *constants;
  std::byte *workspace;
  std::span<std::byte *const> faults; // a word for each of the variant's
};

inline uint64_t valueOf(const Operand &operand, Call &call, const PlanMemory &memory) {
  const auto valueOfSlot = [&](const Slot &slot) {
    auto value = reinterpret_cast<uint64_t>(slot.array.data) + operand.size.evaluate(call.symbols);
    if (slot.parameter->isScalar)
      std::memcpy(&value, slot.array.data, sizeof value);
    return value;
  };
  switch (operand.kind) {
  case Operand::Kind::Argument:
    return valueOfSlot(call.arguments()[operand.index]);
  case Operand::Kind::Result:
    return valueOfSlot(call.results()[operand.index]);
  case Operand::Kind::Constant:
    return reinterpret_cast<uint64_t>(memory.constants) + operand.size.evaluate(call.symbols);
  case Operand::Kind::Workspace:
    return reinterpret_cast<uint64_t>(memory.workspace) + operand.size.evaluate(call.symbols);
  case Operand::Kind::Fault:
    return reinterpret_cast<uint64_t>(memory.faults[operand.index]);
  case Operand::Kind::Size:
    break;
  }
  return operand.size.evaluate(call.symbols);
}

/// Calls `start(launch, operands, programs)`, which returns a Status, for each launch that is due.
template <typename Start>
Status runPlan(const Variant &variant, Call &call, const PlanMemory &memory, Start start) {
  const auto holds = [&](const Guard &guard) { return guard.holds(call.symbols); };
  const auto applies = [&](const Alternative &it) { return std::ranges::all_of(it.guards, holds); };

  std::pmr::vector<uint64_t> operands(call.memory());
  for (const Step &step : variant.steps) {
    const auto chosen = std::ranges::find_if(step.alternatives, applies);
    if (chosen == step.alternatives.end())
      return fail(ErrorKind::Shape, "kernel '{}' has no code for these sizes", step.name);
    if (call.observer != nullptr) [[unlikely]]
      TW_CHECK(call.observer->begin(step, *chosen, call.symbols));
    for (const Launch &launch : chosen->launches) {
      const int64_t programs = launch.programs.evaluate(call.symbols);
      if (programs <= 0)
        continue;
      operands.resize(launch.operands.size());
      for (size_t index = 0; index < operands.size(); ++index)
        operands[index] = valueOf(launch.operands[index], call, memory);
      TW_CHECK(start(launch, std::span(operands), programs));
    }
    if (call.observer != nullptr) [[unlikely]]
      TW_CHECK(call.observer->end());
  }
  return {};
}

} // namespace tw::runtime
