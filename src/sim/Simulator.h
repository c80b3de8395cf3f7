// The PTX simulator: load a module, then launch its kernels on simulated memory.
//
//   DeviceMemory memory;
//   TW_TRY(auto module, Module::load(text, "add.ptx", memory));
//   TW_TRY(const Kernel *kernel, module->kernel("add"));
//   TW_TRY(Counters counters, launch(*kernel, {.grid = {4}, .block = {128}}, parameters));
//
//   ptx/   reads the text and binds each instruction to its operands, once
//   isa/   says what each instruction means
//   exec/  runs warps and blocks, and checks each access
#pragma once

#include "sim/DeviceMemory.h"
#include "support/Error.h"
#include "target/Target.h"

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>

namespace tw::sim {

struct Kernel;
struct Program;

class Module {
public:
  /// `name` stands for the text in errors. Global variables live in `memory`, which must outlast
  /// the module.
  static Result<std::unique_ptr<Module>> load(std::string text, std::string name,
                                              DeviceMemory &memory);
  ~Module();

  Result<const Kernel *> kernel(std::string_view name) const;
  /// 90 for `.target sm_90a`.
  int sm() const;

private:
  Module();
  std::unique_ptr<Program> program;
};

struct Dim3 {
  uint32_t x = 1;
  uint32_t y = 1;
  uint32_t z = 1;

  uint64_t count() const { return uint64_t{x} * y * z; }
  /// The coordinates of the `index`th point, with x running fastest.
  Dim3 point(uint64_t index) const {
    return {uint32_t(index % x), uint32_t(index / x % y), uint32_t(index / x / y)};
  }
  std::string str() const { return fmt::format("({},{},{})", x, y, z); }
  bool operator==(const Dim3 &) const = default;
};

inline constexpr int64_t kDefaultStepLimit = 1'000'000'000;

struct LaunchOptions {
  Dim3 grid;
  Dim3 block;
  int64_t dynamicSharedBytes = 0;
  /// How many warp instructions one block may execute before it is taken to be endless.
  int64_t stepLimit = kDefaultStepLimit;
  /// For a kernel that does not fix its own.
  std::optional<Dim3> cluster;
};

/// By name: "global_load_bytes", "shared_bank_conflicts", "instructions.mma" and so on.
using Counters = std::map<std::string, int64_t>;

/// Refuses, as the driver would, a grid, a block or shared memory that the chip cannot launch.
Status checkLaunch(const Kernel &kernel, const LaunchOptions &options, const GpuLimits &limits);

/// Runs a launch that checkLaunch accepts. `parameters` points to each argument's bytes. The same
/// inputs give the same result or the same fault, and a fault leaves memory as it was before.
Result<Counters> launch(const Kernel &kernel, const LaunchOptions &options,
                        const void *const *parameters);

} // namespace tw::sim
