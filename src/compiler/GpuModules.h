// From a file of hand-written gpu.modules to verdicts, binaries and a .twm. This header needs no
// MLIR. Each function first checks every module against each of its targets.
#pragma once

#include "frontend/Load.h"

#include <map>
#include <span>

namespace tw {

namespace runtime {
class Module;
} // namespace runtime

struct GpuModuleOptions {
  /// As the user wrote them; frontend/gpu/GpuFile.h says how they choose each module's targets.
  std::vector<std::string> targets;
  std::vector<std::string> attachments;
  std::string device;
  /// The one host function to compile. By default, every public one.
  std::string entry;
  std::map<std::string, int64_t> dims;
  bool useCache = true;
  /// Leaves out the targets that no device can run.
  bool isForRunning = false;
};

/// One gpu.module at one stage, for one target.
struct Artifact {
  std::string module;
  std::string target;
  std::string fileName; // such as "gemm.gfx942.hsaco"
  std::string contents;
};

/// What was checked, without contents. The error has all the faults.
Result<std::vector<Artifact>> checkGpuModules(const frontend::Source &source,
                                              const GpuModuleOptions &options);

/// A module with a binary for each module and target, and any host functions.
Result<runtime::Module> compileGpuModules(const frontend::Source &source,
                                          const GpuModuleOptions &options);

/// At least one. llvm, asm and binary are stages of every target; ptx, cubin, sass, hsaco and spirv
/// pick a vendor's.
Result<std::vector<Artifact>> emitGpuModules(const frontend::Source &source,
                                             const GpuModuleOptions &options,
                                             std::string_view stage);
/// The same from a compiled module, which lacks llvm and asm. A `target` that is not empty picks
/// those for a back end or a chip.
Result<std::vector<Artifact>> extractGpuModules(const runtime::Module &module,
                                                std::string_view stage, std::string_view target);

/// Whether the stage is no text.
bool isBinaryStage(std::string_view stage);
/// The only artifact, or several texts, each after a comment with its name.
Result<std::string> joinArtifacts(std::span<const Artifact> artifacts, std::string_view stage);

} // namespace tw
