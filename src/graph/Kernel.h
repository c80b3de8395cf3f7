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
// The outer axes come first, then the reduced ones. Each reduce and the write is a stage, but
// reduces that need nothing of each other share one. Where the terms of a reduction are dots
// themselves, their depth is one more axis, the inner one:
//
//   y[i] = min over j of (sum over k of a[i, k] * b[k, j])       outer i, reduced j, inner k
//
// Floats of 8 and 16 bits appear only next to reads, writes and casts: arithmetic is f32 or wider.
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
/// Present if the reductions are an Online group.
inline constexpr llvm::StringLiteral kOnlineAttr = "kernel.online";
/// The JSON of a schedule that came with the program, in place of the back end's default.
inline constexpr llvm::StringLiteral kScheduleAttr = "kernel.schedule";
/// Present if a schedule has had a factor of the dot computed in place.
inline constexpr llvm::StringLiteral kFusedAttr = "kernel.fused";
/// On a buffer argument: the bytes that its address is a multiple of.
inline constexpr llvm::StringLiteral kAlignmentAttr = "kernel.alignment";

/// One bit for each axis of a kernel.
using AxisSet = uint64_t;
constexpr AxisSet axisBit(int axis) { return AxisSet{1} << axis; }

/// A reduction that sums the products of two factors.
struct Contraction {
  ReduceOp reduce;
  /// What is multiplied. `lhsFactor` does not vary along `column`, nor `rhsFactor` along `row`.
  mlir::Value lhsFactor;
  mlir::Value rhsFactor;
  /// The read that each factor is, or is the widening of. Null if the factor is computed.
  ReadOp lhs;
  ReadOp rhs;
  /// Axes. `row` and `column` may have size 1.
  int row = 0;
  int column = 0;
  int depth = 0;
};

/// The ops of a sum of products, whatever its axes are. Those are left unset.
std::optional<Contraction> matchSumOfProducts(ReduceOp reduce);

/// The value that `factor` is a widening of, or else `factor`.
mlir::Value beforeWidening(mlir::Value factor);

/// Reductions that depend on a maximum, or a minimum, of the same axis and still need only one
/// pass. They follow the maximum so far, and are corrected when it changes. See Online.h.
struct Online {
  ReduceOp leader;
  std::vector<ReduceOp> followers;
  /// In a softmax, exp(x - shift), where x is the leader's input. Null in an argmax.
  mlir::Value weight;
  /// The follower that is attention's second dot, with `weight` as its left factor. Its depth is
  /// the reduced axis, and its column the last outer axis.
  std::optional<Contraction> values;
};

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
  /// Without the inner axis.
  AxisSet reducedAxes() const { return reduced; }
  std::optional<int> innerAxis() const;
  /// The product of some axes' sizes.
  SizeExpr sizeOf(AxisSet some) const;

  /// The axes that a value varies along. A reduce counts as varying along all outer axes, but for
  /// the value axis of an online kernel.
  AxisSet axesOf(mlir::Value value) const { return varying.lookup(value); }
  /// The axes that the write walks: all outer ones, and in a kernel like softmax the reduced too.
  AxisSet writtenAxes() const { return written; }

  const std::vector<ReadOp> &reads() const { return readOps; }
  /// Along the reduced axes, so without an inner dot.
  const std::vector<ReduceOp> &reduces() const { return reduceOps; }
  /// Null unless the kernel has one, and then it has no reduce.
  ScanOp scan() const { return scanOp; }
  WriteOp write() const { return writeOps.back(); }
  /// Only the first kernel of a split reduction can have several.
  const std::vector<WriteOp> &writes() const { return writeOps; }

  /// Set if the only reduction is a sum of products of two reads, or see kFusedAttr. Its `column`
  /// is the last outer axis, `row` the one before it, and `depth` the last reduced one. Other outer
  /// axes are batches.
  const std::optional<Contraction> &contraction() const { return dot; }
  /// The dot along the inner axis. Its `column` is the one reduced axis, and its `row` the last
  /// outer axis but for a value axis. Only its left factor may be computed.
  const std::optional<Contraction> &innerDot() const { return nestedDot; }
  const std::optional<Online> &online() const { return onlineGroup; }

  /// A rough count of the machine operations for one instance of `value`, without what lies before
  /// a reduce.
  int64_t cost(mlir::Value value) const;

private:
  void collect(mlir::Operation &op);
  std::optional<Contraction> matchContraction() const;
  std::optional<Contraction> matchInnerDot(ReduceOp reduce) const;

  mlir::func::FuncOp func;
  IterationSpace iterationSpace;
  int outer = 0;
  AxisSet reduced = 0;
  AxisSet written = 0;
  llvm::DenseMap<mlir::Value, AxisSet> varying;
  std::vector<ReadOp> readOps;
  std::vector<ReduceOp> reduceOps;
  std::vector<WriteOp> writeOps;
  ScanOp scanOp;
  std::optional<Contraction> dot;
  std::optional<Contraction> nestedDot;
  std::optional<Online> onlineGroup;
};

/// The axes along which a linear function, given as in kernel.read, changes.
AxisSet axesOfAccess(graph::SizesAttr at);

/// The stride of a read or a write along an axis, in elements.
template <typename Access>
const SizeExpr &strideOf(Access access, int axis) {
  return access.getAt().getSizes()[axis];
}

/// The ops that compute `value` from reads and from the results of reductions and scans.
llvm::SetVector<mlir::Operation *> formulaOf(mlir::Value value);

/// A rough count of the machine operations that a scalar op takes.
int64_t costOf(mlir::Operation *op);

} // namespace tw::kernel
