// A host function becomes a launch plan: it is run once, here, on symbolic sizes.
//
//   %y = gpu.alloc(%n) : memref<?xf32>            a buffer of 4*n bytes in the workspace
//   %blocks = arith.ceildivui %n, %c256           the size floordiv(n + 255, 256)
//   scf.for %step = %c0 to %c2 step %c1 {         unrolled, since it launches
//     gpu.launch_func @m::@k blocks in (%blocks, ...) args(%x, %y)
//   }
//   %first = memref.load %y[%c0]                  a kernel of one thread
//   vector.print %first : f32
//
// All memory is the device's. Whatever the host would compute from its contents is computed there
// too, so a call never waits, and the runtime needs no code for the host.
#pragma once

#include "runtime/ModuleFormat_generated.h"
#include "support/Signature.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"

#include <map>
#include <set>
#include <variant>

namespace tw::handwritten {

struct Buffer {
  format::OperandKind kind = format::OperandKind::Workspace;
  size_t index = 0; // of an argument or a result
  SizeExpr offset;  // into the constants or the workspace
  SizeExpr bytes;
};

/// A memref, with the fields of its descriptor.
struct View {
  mlir::MemRefType type;
  size_t buffer = 0;
  SizeExpr byteOffset; // of its pointer, in the buffer
  SizeExpr offset;
  Shape sizes;
  Shape strides;
};

struct FloatArgument {
  size_t index;
};
/// A scalar or a vector that a kernel has left in a memref of rank 0.
struct Stored {
  View cell;
};
struct TensorMapOf {
  View view;
  std::vector<int> box;
  int swizzleBytes;
};
/// A value in the kernel of an earlier launch, or of the one that is being written.
struct Computed {
  size_t launch;
  mlir::Value value;
};
struct Token {};

/// What is known of a value of the host function.
using HostValue = std::variant<Token, mlir::TypedAttr, SizeExpr, FloatArgument, View, Stored,
                               TensorMapOf, Computed>;

struct PlannedLaunch {
  mlir::FunctionOpInterface kernel;
  mlir::Location location;
  std::vector<HostValue> arguments; // none is Computed
  std::array<SizeExpr, 3> grid{1, 1, 1};
  std::array<SizeExpr, 3> block{1, 1, 1};
  std::array<int32_t, 3> cluster{1, 1, 1};
  SizeExpr sharedBytes;
};

struct HostPlan {
  /// It lacks the arguments that kernels write, which go before the last `printCount` results.
  Signature signature;
  size_t printCount = 0;
  std::vector<Buffer> buffers; // one for each argument, and then the others
  std::vector<uint8_t> constants;
  std::vector<PlannedLaunch> launches;
};

/// Consumes `function`. The kernels that stand in for host code are added to `hostKernels`. `dims`
/// fixes symbols; those that the function has are added to `knownDims`.
Result<HostPlan> planHostFunction(mlir::func::FuncOp function, mlir::gpu::GPUModuleOp hostKernels,
                                  const std::map<std::string, int64_t> &dims,
                                  std::set<std::string> &knownDims);

/// Makes the calls of MLIR's runner library, such as printMemrefF32, into ops that can be planned.
void replaceRunnerCalls(mlir::ModuleOp root);

/// An integer's value, or that of an i1 as 0 or 1.
std::optional<SizeExpr> sizeOf(const HostValue &value);
int64_t elementBytesOf(mlir::MemRefType type);

} // namespace tw::handwritten
