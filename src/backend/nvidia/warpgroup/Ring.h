// The stages in shared memory, as one thread walks them. Each has a barrier that says it is full,
// and one that says it is empty. Their phases count the laps.
#pragma once

#include "backend/nvidia/warpgroup/Plan.h"

namespace tw::nvidia {

class Ring {
public:
  /// Both are i32.
  struct Position {
    mlir::Value stage;
    mlir::Value parity;
  };

  Ring(const simt::Thread &thread, const WarpgroupPlan &plan, mlir::Value shared)
      : thread(thread), plan(plan), shared(shared) {}

  simt::Address full(mlir::Value stage) const {
    return {at(stage, kMbarrierBytes), plan.barrierStart()};
  }
  simt::Address empty(mlir::Value stage) const {
    return {at(stage, kMbarrierBytes), plan.barrierStart() + plan.stages * kMbarrierBytes};
  }
  /// The left operand's tile, which the right one's follows.
  mlir::Value operands(mlir::Value stage) const { return at(stage, plan.stageBytes()); }

  Position next(Position position) const;
  Position skip(Position position, mlir::Value stages) const;

private:
  mlir::Value at(mlir::Value stage, int64_t stride) const;

  const simt::Thread &thread;
  const WarpgroupPlan &plan;
  mlir::Value shared;
};

} // namespace tw::nvidia
