// Refuses, before code generation, what a chip cannot run.
//
//   kernel.mlir:4:5: error: nvvm.stmatrix needs sm_90 or later, but the target is cuda:sm_89
//   note: these would do: cuda:sm_90 and later
//
// Give it a module whose nvgpu, gpu and vector ops have been lowered to the vendor's dialect, so
// that it sees the instructions that they stand for: those keep the user's locations. It does not
// matter whether --convert-nvvm-to-llvm has run, but before it the errors name the user's own ops.
// Launches are lowered away, so their sizes are checked apart, with verifyLaunch.
#pragma once

#include "target/Target.h"

#include "mlir/IR/Operation.h"

namespace tw {

/// What a launch asks for. Give 1 for a size, and 0 for bytes, that are known only at run time.
struct LaunchShape {
  std::array<int64_t, 3> block{1, 1, 1};
  std::array<int64_t, 3> cluster{1, 1, 1};
  int64_t dynamicSharedBytes = 0;
};

/// On a module whose subgroups have another number of lanes than its chip's record says.
inline constexpr llvm::StringLiteral kLanesAttr = "tw.lanes";

/// All that `target`, a GPU with its chip, cannot take in `module`, in the order of the source:
/// ops, and each kernel's static shared memory and its declared block and cluster sizes. `module`
/// is a gpu.module or a builtin one. Without +ptxNN, any PTX version may be used.
std::vector<Error> verifyModule(mlir::Operation *module, const Target &target);

/// All that `target` cannot take in a launch at `where` of `kernel`, a lowered function.
std::vector<Error> verifyLaunch(mlir::Operation *kernel, const LaunchShape &shape,
                                mlir::Location where, const Target &target);

/// The PTX version to compile a verified module with, for a cuda target: that of +ptxNN, or else
/// the lowest that has the chip and all the module's instructions.
int ptxVersionFor(mlir::Operation *module, const Target &target);

} // namespace tw
