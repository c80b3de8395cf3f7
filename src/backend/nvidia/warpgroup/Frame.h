// What all kernels with a producer and consumers have in common (see Kernel.h): their parameters,
// the opening barrier, the branch into roles, and loops that keep their place in a ring.
//
//   warps 0 to consumerWarps - 1    consume
//   one thread of the next warp     produce
//   any further warps               assist
#pragma once

#include "backend/Backend.h"
#include "backend/nvidia/warpgroup/AsyncInstructions.h"
#include "backend/nvidia/warpgroup/Ring.h"
#include "backend/nvidia/warpgroup/Tensor.h"
#include "backend/simt/Takeover.h"

namespace tw::nvidia {

class Frame : public simt::Takeover {
public:
  struct Shape {
    int64_t consumerWarps;
    int64_t warpsPerTile; // the consumers that share a program, and so a layout
    int64_t assistantWarps = 0;
    /// Whether two warpgroups of consumers get the registers that a whole third one gives up.
    bool movesRegisters = false;
    int64_t cluster = 1;
    int64_t sharedBytes;
    std::vector<runtime::TensorMap> maps;
  };

  Frame(const NvidiaChip &chip, Shape shape) : shape(std::move(shape)), chip(chip) {}

  LaunchNeeds needs() const;
  Status lowerFunction(mlir::Block &body, const Host &lowering) final;

  const Shape shape;
  mlir::LLVM::LLVMFuncOp function;

protected:
  using Value = mlir::Value;

  /// All threads run this before the opening barrier.
  virtual void start() = 0;
  virtual void produce() = 0;
  virtual Status consume(mlir::Block &body) = 0;
  virtual void assist() {}
  /// All threads run this after their roles.
  virtual void finish() {}

  /// Lets one thread emit `initialize`, which sets up barriers. It is for use in `start`.
  void initializeBarriers(llvm::function_ref<void()> initialize) const;
  /// Has the copy engine fill a tile, and count its bytes at `barrier`. Each of `blocks` fetches
  /// some lines of each panel for all.
  void fetch(const Tensor &tensor, Value map, simt::Address to, simt::Address barrier,
             int64_t blocks = 1) const;
  /// Says for the whole warp, in each block of the cluster, that a stage is empty.
  void release(simt::Address barrier, Value predicate = {}) const;
  /// The same, for a stage that the warp's threads have read themselves.
  void releaseAfterLoads(simt::Address barrier) const;
  /// Has the host lower the tile function, for the current program.
  Status lowerProgram(mlir::Block &body) const;
  /// False unless `op` is the program's number.
  bool lowerProgramId(mlir::Operation *op) const;

  /// Emits a loop that carries `position`, `counters` and `carried`.
  void repeat(Value lower, Value upper, Value step, Pieces &carried,
              llvm::function_ref<void(Value)> body);
  /// Both are i32.
  struct Bounds {
    Value lower;
    Value upper;
  };
  Bounds boundsOf(mlir::scf::ForOp loop) const;
  /// Like `repeat`, with the step and the induction variable of a loop of the tile function.
  void repeatAs(mlir::scf::ForOp loop, Bounds bounds, Pieces &carried,
                llvm::function_ref<void()> body);
  void when(Value condition, llvm::function_ref<void()> body) const;
  /// Lowers a scalar of the tile function here, with all that it is made from.
  Value evaluate(Value old) const;

  const NvidiaChip &chip;
  const Host *host = nullptr;
  simt::CodeBuilder *builder = nullptr;
  std::optional<AsyncInstructions> async;

  // All but the maps are i32.
  Pieces maps;
  Value programCount;
  Value block;
  Value blockCount;
  Value shared;
  Value warp;
  // Where the code that is being emitted stands.
  Value program;
  Ring::Position position;
  Pieces counters; // whatever else a role keeps from one program to the next

private:
  int64_t threads() const;
  void declareKernel();
  void awaitBarriers() const;
};

} // namespace tw::nvidia
