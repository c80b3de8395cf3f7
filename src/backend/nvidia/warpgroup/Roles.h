// Emits the producer and the consumers that Kernel.h describes.
#pragma once

#include "backend/nvidia/warpgroup/AsyncInstructions.h"
#include "backend/nvidia/warpgroup/Ring.h"
#include "backend/simt/Takeover.h"

namespace tw::nvidia {

class Roles : public simt::Takeover {
public:
  explicit Roles(const WarpgroupPlan &plan) : plan(plan) {}

  LaunchNeeds needs() const;

  simt::Layout layoutOf(tile::DotOp dot) const override;
  Status lowerFunction(mlir::Block &body, const Host &lowering) override;
  bool lower(mlir::Operation *op) override;

  mlir::LLVM::LLVMFuncOp function;

private:
  using Value = mlir::Value;

  /// Two warpgroups of consumers need registers that only a whole third one can give up.
  bool movesRegisters() const { return plan.consumerWarps() == kMostConsumerWarps; }
  int64_t threads() const;
  void declareKernel();
  void initializeBarriers();

  void produce();
  void fetch(const Tensor &tensor, Value map, simt::Address to, int64_t blocks);

  Status consume(mlir::Block &body);
  void awaitTurn();
  Pieces accumulate(Pieces sums);
  Value descriptorOf(const Tensor &tensor, Value address, int64_t offset) const;
  void multiplyStage(Pieces &sums);
  void release(Value stage);

  /// Emits a loop that carries `position` and `carried`.
  void repeat(Value lower, Value upper, Value step, Pieces &carried,
              llvm::function_ref<void(Value)> body);
  void forEachProgram(Value first, int64_t stride, llvm::function_ref<void()> body);
  void forEachDepthTile(Pieces &carried, llvm::function_ref<void()> body);
  void when(Value condition, llvm::function_ref<void()> body) const;
  /// Lowers a scalar of the tile function here, with all that it is made from.
  Value evaluate(Value old) const;

  const WarpgroupPlan &plan;
  const Host *host = nullptr;
  simt::CodeBuilder *builder = nullptr;
  std::optional<AsyncInstructions> async;
  std::optional<Ring> ring;

  // All but the maps are i32.
  Pieces maps; // of the left operand, the right one and the result
  Value programCount;
  Value block;
  Value blockCount;
  Value shared;
  Value warp;
  Value team;
  // Where the code that is being emitted stands.
  Value program;
  Ring::Position position;
};

} // namespace tw::nvidia
