// A kernel is a func.func of scalar formulas over named axes. It has no loops: each value stands
// for all its instances along the axes that it varies on. A dense layer with a bias:
//
//   func.func @matmul_0(%x: memref<?xf32>, %w: ..., %b: ..., %y: ...) attributes {
//       kernel.axes = ["i", "j", "k"], kernel.sizes = <8, 32, 64>, kernel.outer = 2} {
//     %0 = kernel.read %x<64, 0, 1, 0>      // x[i, k]
//     %1 = kernel.read %w<0, 1, 32, 0>      // w[k, j]
//     %2 = arith.mulf %0, %1
//     %3 = kernel.reduce add %2             // along k
//     %4 = kernel.read %b<0, 1, 0, 0>       // b[j]
//     %5 = arith.addf %3, %4
//     kernel.write %5, %y<32, 1, 0, 0>
//   }
//
// The outer axes come first, then the reduced ones. Each reduce and the write is a stage.
// f16 and bf16 appear only next to reads, writes and casts: all arithmetic is f32 or wider.
// Bools lie in memory as i8.
#pragma once

#include "graph/KernelDialect.h"
#include "schedule/Schedule.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "llvm/ADT/DenseMap.h"

namespace tw::kernel {

inline constexpr llvm::StringLiteral kAxesAttr = "kernel.axes";
inline constexpr llvm::StringLiteral kSizesAttr = "kernel.sizes";
inline constexpr llvm::StringLiteral kOuterAttr = "kernel.outer";
/// On a buffer argument: the bytes that its address is a multiple of.
inline constexpr llvm::StringLiteral kAlignmentAttr = "kernel.alignment";

/// One bit for each axis of a kernel.
using AxisSet = uint64_t;
constexpr AxisSet axisBit(int axis) { return AxisSet{1} << axis; }

/// A kernel whose only reduction sums the products of two reads, each perhaps widened first.
struct Contraction {
  ReduceOp reduce;
  ReadOp lhs;            // varies along `row` and not along `column`
  ReadOp rhs;            // varies along `column` and not along `row`
  mlir::Value lhsFactor; // what is multiplied: the read, or its widening
  mlir::Value rhsFactor;
  /// Axes. `column` is the last outer axis and `row` the one before it; either may have size 1.
  /// `depth` is the last reduced axis. Further outer axes are batches.
  int row;
  int column;
  int depth;
};

/// The ops of a kernel's contraction, whatever its axes are. Those are left unset.
std::optional<Contraction> matchSumOfProducts(mlir::func::FuncOp kernel);

/// Checks that a function read from text has the form that Kernel relies on.
mlir::LogicalResult verifyKernel(mlir::func::FuncOp function);

/// What back ends and the tiler ask about a kernel.
class Kernel {
public:
  explicit Kernel(mlir::func::FuncOp function);

  mlir::func::FuncOp function() const { return func; }
  const IterationSpace &space() const { return iterationSpace; }
  const std::vector<Axis> &axes() const { return iterationSpace.axes; }
  int outerCount() const { return outer; }
  AxisSet outerAxes() const { return axisBit(outer) - 1; }
  AxisSet reducedAxes() const { return axisBit(static_cast<int>(axes().size())) - axisBit(outer); }

  /// The axes that a value varies along. A reduce counts as varying along all outer axes.
  AxisSet axesOf(mlir::Value value) const { return varying.lookup(value); }
  /// The axes that the write walks: all outer ones, and in a kernel like softmax the reduced too.
  AxisSet writtenAxes() const { return written; }

  const std::vector<ReadOp> &reads() const { return readOps; }
  const std::vector<ReduceOp> &reduces() const { return reduceOps; }
  WriteOp write() const { return writeOp; }
  const std::optional<Contraction> &contraction() const { return dot; }

  /// A rough count of the machine operations for one instance of `value`, without what lies before
  /// a reduce.
  int64_t cost(mlir::Value value) const;

private:
  std::optional<Contraction> matchContraction() const;

  mlir::func::FuncOp func;
  IterationSpace iterationSpace;
  int outer = 0;
  AxisSet written = 0;
  llvm::DenseMap<mlir::Value, AxisSet> varying;
  std::vector<ReadOp> readOps;
  std::vector<ReduceOp> reduceOps;
  WriteOp writeOp;
  std::optional<Contraction> dot;
};

/// The stride of a read or a write along an axis, in elements.
template <typename Access>
const SizeExpr &strideOf(Access access, int axis) {
  return access.getAt().getSizes()[axis];
}

/// The ops that compute `value` from reads and from the results of reductions.
llvm::SetVector<mlir::Operation *> formulaOf(mlir::Value value);

/// A rough count of the machine operations that a scalar op takes.
int64_t costOf(mlir::Operation *op);

} // namespace tw::kernel
