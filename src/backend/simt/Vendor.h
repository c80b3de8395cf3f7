// What the layout logic asks of a GPU vendor: a few instructions, and the layouts they dictate.
#pragma once

#include "backend/PieceLowering.h"
#include "backend/simt/SharedLayout.h"
#include "target/Target.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

namespace tw::simt {

class BlockLoads;

using CodeBuilder = mlir::ImplicitLocOpBuilder;

/// Data travels in words: i32, or i64 for 64-bit elements, or one narrower integer if that is all.
using Words = Pieces;

/// `base` is an i64 for global memory, and an i32 for shared memory.
struct Address {
  mlir::Value base;
  int64_t offset = 0;

  bool isShared() const { return base.getType().isInteger(32); }
};

struct Load {
  Address from;
  mlir::Type wordType;
  int64_t words;
  /// If there is one and it is false, memory is not touched and each word is `otherwise`.
  mlir::Value predicate;
  mlir::Value otherwise;
  bool isReadOnly = false; // for as long as the kernel runs
};

/// The three dimensions of a dot, as its layouts number them.
enum DotDim : int { kRow, kColumn, kDepth };

/// The elements of a dot's operands, before any widening, and of its sums.
struct MatrixTypes {
  mlir::Type lhs;
  mlir::Type rhs;
  mlir::Type sums;
  std::array<bool, 2> isUnsigned{};
  bool allowsTf32 = false;
  /// The left operand is computed, often from another dot's sums, and is best taken where it is.
  bool isLhsInRegisters = false;
};

/// An instruction with which a warp multiplies small matrices. The layouts cover one warp. The
/// operands' first register digits pack elements into words, and each sum has 32 bits or is an f64.
struct MatrixInstruction {
  std::string name;
  std::array<int64_t, 3> shape;
  Layout lhs;
  Layout rhs;
  Layout accumulator;
  bool takesTf32 = false; // so its operands go through roundToTf32
};

class Vendor {
public:
  virtual ~Vendor() = default;

  virtual std::string_view chipName() const = 0;
  virtual const GpuLimits &limits() const = 0;
  /// The best first. Integer sums may have fewer bits than those of the instructions.
  virtual std::vector<MatrixInstruction> matrixInstructions(const MatrixTypes &types) const = 0;
  /// An access that is better than vectors at reading `layout`, if there is one.
  virtual std::optional<SharedAccess> matrixAccess(const Layout &layout,
                                                   const SharedLayout &shared) const = 0;
  virtual LaneGroup lanesOfWidestRead() const { return kEightNeighbours; }
  /// The most registers of 32 bits that a thread should spend on the sums of a matmul.
  virtual int64_t registersForSums() const { return 128; }
  virtual bool canCopyAsync(int64_t bytes) const = 0;
  /// Null unless a warp can load its fragments straight from global memory.
  virtual const BlockLoads *blockLoads() const { return nullptr; }

  /// With `oneBlockFillsCore`, registers are not saved to make room for a second block.
  virtual void markKernel(mlir::LLVM::LLVMFuncOp function, ThreadBlock block,
                          bool oneBlockFillsCore) const = 0;
  /// These four are i32.
  virtual mlir::Value threadId(CodeBuilder &builder) const = 0;
  virtual mlir::Value blockId(CodeBuilder &builder) const = 0;
  virtual mlir::Value blockCount(CodeBuilder &builder) const = 0;
  virtual mlir::Value sharedBase(CodeBuilder &builder) const = 0;

  virtual Words load(CodeBuilder &builder, const Load &load) const = 0;
  /// `predicate` may be null.
  virtual void store(CodeBuilder &builder, Address to, const Words &words,
                     mlir::Value predicate) const = 0;
  /// Only for what matrixAccess gave.
  virtual Words loadMatrices(CodeBuilder &, Address /*from*/, SharedAccess::Kind,
                             int64_t /*words*/) const {
    return {};
  }
  /// These three are only for what canCopyAsync allows. The first starts a copy from global to
  /// shared memory. A false `predicate` writes zeros instead.
  virtual void copyAsync(CodeBuilder &, Address /*to*/, Address /*from*/, int64_t /*bytes*/,
                         mlir::Value /*predicate*/) const {}
  /// Closes a group of this thread's copies, and waits until few enough groups are under way.
  virtual void commitCopies(CodeBuilder &) const {}
  virtual void awaitCopies(CodeBuilder &, int64_t /*groupsLeft*/) const {}

  /// Gives the new accumulator.
  virtual Pieces multiply(CodeBuilder &builder, const MatrixInstruction &instruction,
                          const Words &lhs, const Words &rhs, const Pieces &accumulator) const = 0;
  /// From the bits of an f32 to those of the nearest TF32.
  virtual mlir::Value roundToTf32(CodeBuilder &builder, mlir::Value word) const = 0;
  /// 2 to the power of an f32, in one instruction. It flushes denormals to zero.
  virtual mlir::Value approximateExp2(CodeBuilder &builder, mlir::Value exponent) const = 0;
  /// The i32 `word` of the lane whose number differs in `laneBits`.
  virtual mlir::Value shuffleXor(CodeBuilder &builder, mlir::Value word, int laneBits) const = 0;
  /// Joins the elements of all lanes, for each of them. Null where shuffles have to do it.
  virtual mlir::Value reduceLanes(CodeBuilder &, kernel::Combiner, mlir::Value /*element*/) const {
    return {};
  }
  virtual void barrier(CodeBuilder &builder) const = 0;
};

} // namespace tw::simt
