// Consumers that read a stage into registers and multiply it with mma.sync, as simt does. Each warp
// has one block of the tile, so that it can store that by itself.
#include "backend/nvidia/warpgroup/Roles.h"
#include "backend/simt/Dot.h"

using namespace mlir;
using namespace tw::simt;

namespace tw::nvidia {
namespace {

class MmaSyncRoles final : public Roles {
public:
  MmaSyncRoles(const WarpgroupPlan &plan, const NvidiaChip &chip, const Vendor &vendor)
      : Roles(plan, chip, shapeOf(plan)),
        products(plan.dot, vendor, {kLanes, static_cast<int>(plan.warps)}, plan.warpTile()) {}

  Layout layoutOf(tile::DotOp) const override { return products.resultLayout(); }

private:
  Pieces accumulate(Pieces sums) override {
    Dot dot(host->thread, host->shared, plan.dot, *host, products);
    const SmallVector<StagedTile *, 2> tiles = dot.stagedOperands();
    tiles[0]->adopt(plan.lhs.layout(kLhsDims), {shared});
    tiles[1]->adopt(plan.rhs.layout(kRhsDims), {shared, plan.lhs.tileBytes()});
    forEachDepthTile(sums, [&] {
      ring->awaitFull(position);
      const Value slot =
          arith::MulIOp::create(*builder, position.stage, host->thread.i32(plan.stageBytes()));
      for (StagedTile *tile : tiles)
        tile->selectSlot(slot);
      sums = dot.emit(sums);
      releaseAfterLoads(ring->empty(position.stage));
    });
    passTurn();
    return sums;
  }

  DotPlan products;
};

} // namespace

std::unique_ptr<Roles> createMmaSyncRoles(const WarpgroupPlan &plan, const NvidiaChip &chip,
                                          const Vendor &vendor) {
  return std::make_unique<MmaSyncRoles>(plan, chip, vendor);
}

} // namespace tw::nvidia
