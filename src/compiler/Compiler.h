// From graphs to a module. This header needs no MLIR.
#pragma once

#include "graph/Program.h"
#include "runtime/Module.h"
#include "schedule/Schedule.h"
#include "target/Target.h"

#include <map>
#include <span>
#include <string>
#include <vector>

namespace tw {

struct CompileOptions {
  /// Each with its chip. The module gets a variant for each.
  std::vector<Target> targets;
  /// Values for symbols, by name.
  std::map<std::string, int64_t> dims;
  ScheduleSet schedules;
  bool allowTf32 = false;
  /// How many threads CPU schedules should keep busy. The code runs right on any number.
  int threads = 1;
  bool useCache = true;
};

/// The module has a function for each program.
Result<runtime::Module> compile(std::span<const graph::Program> programs,
                                const CompileOptions &options);

/// The kernels that schedules can name, in the order in which they run.
Result<std::vector<IterationSpace>> listKernels(std::span<const graph::Program> programs,
                                                const CompileOptions &options);

/// A stage of compilation: graph, kernels, schedule, tile, llvm, asm, ptx, cubin or sass. Those
/// from `schedule` on need exactly one target.
Result<std::string> emitStage(const graph::Program &program, const CompileOptions &options,
                              std::string_view stage);

} // namespace tw
