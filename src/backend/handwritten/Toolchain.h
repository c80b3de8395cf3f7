// From a hand-written gpu.module to one vendor's binary. The steps are the same for all:
//
//   lower       gpu, nvgpu, vector, scf, ...  ->  llvm and the vendor's dialect
//   (verify)    the caller's job: see backend/Verifier.h
//   build       -> LLVM IR, linked with the target's libraries and optimized  ->  the binary
#pragma once

#include "backend/Backend.h"
#include "frontend/gpu/TargetSettings.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "llvm/IR/Module.h"
#include "llvm/Target/TargetMachine.h"

namespace tw::handwritten {

/// On a kernel: how many of its last parameters are tensor maps that the launch passes by value.
inline constexpr llvm::StringLiteral kTensorMapsAttr = "tw.tensor_maps";

/// LLVM bitcode or text.
struct Library {
  std::string path;
  std::string contents;
};

/// A target of a gpu.module, with all that it names looked up.
struct BuildOptions {
  static Result<BuildOptions> from(const frontend::TargetSettings &settings);

  Target target;
  frontend::TargetSettings settings;
  std::vector<Library> libraries;
};

class Toolchain {
public:
  explicit Toolchain(BuildOptions options) : options(std::move(options)) {}
  virtual ~Toolchain() = default;

  /// A lowered copy of `module`, as the only op of a builtin module. An op that cannot be lowered
  /// is an error at its line.
  Result<mlir::OwningOpRef<mlir::ModuleOp>> lower(mlir::gpu::GPUModuleOp module) const;
  /// Consumes what `lower` gave. A symbol that nothing defines is an error.
  Result<GeneratedCode> build(mlir::gpu::GPUModuleOp lowered, CodeForm form);
  /// Identifies the outside tools that the code depends on, for the cache's key.
  virtual Result<std::string> toolFingerprint() const { return ""; }

  const BuildOptions options;

protected:
  // A vendor's part, in the order of use. Faults in MLIR are reported as its diagnostics.

  virtual mlir::LogicalResult lowerToOwnDialect(mlir::gpu::GPUModuleOp module) const = 0;
  virtual Result<std::unique_ptr<llvm::TargetMachine>>
  createMachine(mlir::gpu::GPUModuleOp lowered) = 0;
  /// Leaves only what MLIR can translate.
  virtual mlir::LogicalResult finishLowering(mlir::gpu::GPUModuleOp lowered) const = 0;
  /// Called after the user's libraries are linked: adds the vendor's own, and applies its flags.
  virtual Status complete(llvm::Module &module, llvm::TargetMachine &machine) const = 0;
  /// Whether the driver defines the symbol.
  virtual bool isBuiltIn(const llvm::GlobalValue &symbol) const = 0;
  virtual Result<GeneratedCode> emit(llvm::Module &module, llvm::TargetMachine &machine,
                                     CodeForm form) const = 0;

private:
  Result<GeneratedCode> buildUnguarded(mlir::gpu::GPUModuleOp lowered, CodeForm form);
  Status checkSymbols(const llvm::Module &module, mlir::ModuleOp source) const;
};

Result<std::unique_ptr<Toolchain>> createToolchain(const frontend::TargetSettings &settings);

/// Lets all float instructions of `module` assume, or change, what `flags` allow.
void relaxFloats(llvm::Module &module, llvm::FastMathFlags flags);
/// Lets f32 instructions take denormals for zeros.
void flushDenormals(llvm::Module &module);

} // namespace tw::handwritten
