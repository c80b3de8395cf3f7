// What the compiler asks of each back end.
#pragma once

#include "graph/Kernel.h"
#include "runtime/TensorMap.h"
#include "schedule/Schedule.h"
#include "target/Target.h"
#include "tile/Tiling.h"

#include <memory>

namespace tw {

struct SearchSpace;

struct BackendOptions {
  bool allowTf32 = false;
  int threads = 1; // that a CPU schedule should keep busy
};

/// A schedule, and the sizes that it is for. Guards of the form "symbol is a multiple of constant"
/// also reach the tile IR, as alignment facts.
struct GuardedSchedule {
  std::vector<Guard> guards;
  Schedule schedule;
};

/// A tile function whose programs have been assigned.
struct TiledKernel {
  mlir::func::FuncOp function;
  Schedule schedule;
  std::vector<Guard> guards; // which hold whenever it runs
};

struct LaunchNeeds {
  int64_t scratchBytes = 0;
  int threads = 1;
  /// These two are as in the module format. With the second, the kernel takes one more operand: the
  /// number of programs.
  std::vector<runtime::TensorMap> tensorMaps;
  int residentCluster = 0;
};

/// How far to compile. Each form ends up in GeneratedCode::code. The last two are CUDA Tile's.
enum class CodeForm : uint8_t { LlvmIr, Assembly, Binary, Disassembly, TileText, TileBytecode };

struct GeneratedCode {
  std::string code;
  std::string portableCode;
  std::vector<LaunchNeeds> launches; // one for each kernel
  std::string tileBytecode;
};

class Backend {
public:
  virtual ~Backend() = default;

  /// The first one whose guards hold is run. The last has none.
  virtual std::vector<GuardedSchedule> defaultSchedules(const kernel::Kernel &kernel) const = 0;
  /// What the tuner may try. SearchSpace.h explains it, and shows how to extend this default.
  virtual SearchSpace searchSpace(const kernel::Kernel &kernel) const;
  /// The kernel that is tiled in place of `kernel`, if the schedule's knobs ask for one. It has the
  /// same arguments and axes, but the axes may have other sizes.
  virtual mlir::OwningOpRef<mlir::func::FuncOp>
  rewriteFor(const Schedule & /*schedule*/, const kernel::Kernel & /*kernel*/) const {
    return {};
  }
  virtual tile::TilingPolicy tilingPolicy() const = 0;
  /// How many programs it takes to keep the chip busy.
  virtual int64_t cores() const = 0;
  /// May rearrange a tile function's parallel loops, before its programs are assigned.
  virtual Status arrangePrograms(const TiledKernel &) const { return {}; }
  /// Compiles all `kernels`, which are the functions of `module`, and may consume it.
  virtual Result<GeneratedCode>
  generate(mlir::ModuleOp module, std::span<const TiledKernel> kernels, CodeForm form) const = 0;
  /// Identifies the outside tools and libraries that the code depends on, for the cache's key.
  virtual Result<std::string> toolFingerprint() const = 0;
};

/// `target` has its chip.
Result<std::unique_ptr<Backend>> createBackend(const Target &target, const BackendOptions &options);

} // namespace tw
