// Consumers that multiply a stage where it lies, with wgmma.
#include "backend/nvidia/warpgroup/Roles.h"
#include "backend/nvidia/warpgroup/Wgmma.h"

using namespace mlir;
using namespace tw::simt;

namespace tw::nvidia {
namespace {

/// The sums of a stage, at this width, fit in registers beside those of the whole tile.
constexpr int64_t kMostPromotedColumns = 128;

class WgmmaRoles final : public Roles {
public:
  WgmmaRoles(const WarpgroupPlan &plan, const NvidiaChip &chip)
      : Roles(plan, chip, shapeWithRegisters(plan)) {}

  Layout layoutOf(tile::DotOp) const override {
    return layoutOfSums(plan.rows, plan.columns, plan.rowsPerWarpgroup());
  }

private:
  static Shape shapeWithRegisters(const WarpgroupPlan &plan) {
    Shape shape = shapeOf(plan);
    shape.movesRegisters = plan.consumerWarps() == kMostConsumerWarps;
    return shape;
  }

  Pieces accumulate(Pieces sums) override {
    return plan.promotes ? addStageByStage(std::move(sums)) : addInPlace(std::move(sums));
  }

  /// The products of one stage start before those of the one before have ended.
  Pieces addInPlace(Pieces sums) {
    const Thread &thread = host->thread;
    const auto releaseIfAny = [&](Value stage) {
      release(ring->empty(stage),
              arith::CmpIOp::create(*builder, arith::CmpIPredicate::sge, stage, thread.i32(0)));
    };
    sums.push_back(thread.i32(-1)); // the stage that is still being read
    forEachDepthTile(sums, [&] {
      const Value previous = sums.pop_back_val();
      ring->awaitFull(position);
      async->beginProducts();
      multiplyStage(sums);
      async->commitProducts();
      async->awaitProducts({}, 1);
      releaseIfAny(previous);
      sums.push_back(position.stage);
    });
    passTurn();
    const Value last = sums.pop_back_val();
    sums = async->awaitProducts(sums);
    releaseIfAny(last);
    return sums;
  }

  void multiplyStage(Pieces &sums) const {
    const auto [lhs, rhs] = operandsOfStage();
    const int64_t sumsEach = plan.columns / 2;
    for (int64_t depth = 0; depth < plan.depth; depth += lhs.instructionDepth()) {
      const SharedFactor right = rhs.at(0, depth);
      for (int64_t row = 0; row < plan.rowsPerWarpgroup(); row += kInstructionRows) {
        const auto part = MutableArrayRef(sums).slice(row / kInstructionRows * sumsEach, sumsEach);
        llvm::copy(async->multiply(lhs.at(row, depth), right, plan.columns, part), part.begin());
      }
    }
  }

  /// The tensor cores keep only about 14 bits of a sum of 8-bit floats, so each stage is summed
  /// apart. While one warpgroup adds, the other multiplies.
  Pieces addStageByStage(Pieces sums) {
    const int64_t width = std::min(plan.columns, kMostPromotedColumns);
    forEachDepthTile(sums, [&] {
      ring->awaitFull(position);
      const auto [lhs, rhs] = operandsOfStage();
      Value *sum = sums.begin();
      for (int64_t row = 0; row < plan.rowsPerWarpgroup(); row += kInstructionRows)
        for (int64_t column = 0; column < plan.columns; column += width) {
          Pieces part;
          async->beginProducts();
          for (int64_t depth = 0; depth < plan.depth; depth += lhs.instructionDepth())
            part = async->multiply(lhs.at(row, depth), rhs.at(column, depth), width, part);
          async->commitProducts();
          part = async->awaitProducts(part);
          if (sum + part.size() == sums.end())
            release(ring->empty(position.stage));
          for (const Value term : part) {
            *sum = arith::AddFOp::create(*builder, *sum, term);
            ++sum;
          }
        }
    });
    passTurn();
    return sums;
  }

  /// The left one starts at the warpgroup's own rows.
  std::pair<DescribedTile, DescribedTile> operandsOfStage() const {
    const Thread &thread = host->thread;
    const Value stage = ring->tiles(position.stage).base;
    DescribedTile lhs(thread, plan.lhs, 1, {stage});
    if (plan.warps > kWarpsPerWarpgroup)
      lhs.advance(arith::DivUIOp::create(*builder, warp, thread.i32(kWarpsPerWarpgroup)),
                  plan.rowsPerWarpgroup());
    return {lhs, DescribedTile(thread, plan.rhs, 0, {stage, plan.lhs.tileBytes()})};
  }
};

} // namespace

std::unique_ptr<Roles> createWgmmaRoles(const WarpgroupPlan &plan, const NvidiaChip &chip) {
  return std::make_unique<WgmmaRoles>(plan, chip);
}

} // namespace tw::nvidia
