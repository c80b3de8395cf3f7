// The producer and the consumers of a matmul, as Kernel.h describes them. A subclass says how the
// stages of the ring are multiplied, and how their sums are laid out.
#pragma once

#include "backend/nvidia/warpgroup/Frame.h"
#include "backend/nvidia/warpgroup/Plan.h"

namespace tw::nvidia {

class Roles : public Frame {
public:
  bool lower(mlir::Operation *op) override;

protected:
  /// The maps are those of the left operand, the right one and the result.
  static Shape shapeOf(const WarpgroupPlan &plan);
  Roles(const WarpgroupPlan &plan, const NvidiaChip &chip, Shape shape)
      : Frame(chip, std::move(shape)), plan(plan) {}

  /// Gives `sums` plus the products of all stages of the current program, in the dot's layout.
  virtual Pieces accumulate(Pieces sums) = 0;
  /// How many arrivals say that a stage is empty.
  virtual int64_t releases() const { return plan.warps * plan.cluster; }
  /// For the one thread that sets up the barriers.
  virtual void initializeRings() const { ring->initialize(releases()); }

  void start() override;
  void produce() override;
  Status consume(mlir::Block &body) override;

  /// Every `stride`th of the block's programs.
  void forEachProgram(Value first, int64_t stride, llvm::function_ref<void()> body);
  /// `position` is that of each stage in turn. In a stage the right operand follows the left.
  void forEachDepthTile(Pieces &carried, llvm::function_ref<void()> body);
  /// A team calls this once it has begun all products of its program.
  void passTurn() const;

  const WarpgroupPlan plan;
  std::optional<Ring> ring;

private:
  void awaitTurn();

  Value team; // i32
};

std::unique_ptr<Roles> createWgmmaRoles(const WarpgroupPlan &plan, const NvidiaChip &chip);
std::unique_ptr<Roles> createMmaSyncRoles(const WarpgroupPlan &plan, const NvidiaChip &chip,
                                          const simt::Vendor &vendor);

} // namespace tw::nvidia
