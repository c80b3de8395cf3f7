// The lowerings that hand-written code needs on every vendor's GPU. They are upstream's, in an
// order that works.
#pragma once

#include "frontend/gpu/TargetSettings.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Pass/Pass.h"

namespace tw::handwritten {

/// Runs passes on an op that is isolated from above.
mlir::LogicalResult runPass(mlir::Operation *root, std::unique_ptr<mlir::Pass> pass);

/// Turns linalg and affine into scf and arith, and views into memref.reinterpret_cast.
mlir::LogicalResult lowerStructuredOps(mlir::Operation *root);

/// Whether it has only the llvm dialect and a vendor's own, as a module that was lowered by hand.
bool isLowered(mlir::gpu::GPUModuleOp module, const frontend::TargetSettings &settings);
/// Reports the first op that keeps it from being so.
mlir::LogicalResult checkLowered(mlir::gpu::GPUModuleOp module,
                                 const frontend::TargetSettings &settings);

/// Reports a public function whose name is not an identifier, which `language` needs it to be.
mlir::LogicalResult checkIdentifiers(mlir::gpu::GPUModuleOp module, llvm::StringRef language);

/// Leaves only what upstream converts to the llvm dialect in one step, and registers those
/// conversions. Reductions over a subgroup of `lanes` become shuffles, and vector.print gpu.printf.
mlir::LogicalResult simplifyForLlvm(mlir::gpu::GPUModuleOp module, int lanes);

/// Spells out each math op that is no instruction, for a vendor whose library may be missing.
mlir::LogicalResult inlineMath(mlir::gpu::GPUModuleOp module);

} // namespace tw::handwritten
