#include "backend/simt/Assignment.h"

#include "backend/simt/Access.h"
#include "backend/simt/DotPlan.h"
#include "backend/simt/Facts.h"

#include "llvm/ADT/EquivalenceClasses.h"

using namespace mlir;

namespace tw::simt {
namespace {

ArrayRef<int64_t> shapeOf(Value tile) { return cast<TensorType>(tile.getType()).getShape(); }

class Assigner {
public:
  Assigner(const Vendor &vendor, ThreadBlock block) : vendor(vendor), block(block) {}

  DenseMap<Value, Layout> run(func::FuncOp function, const Takeover *takeover) {
    function.walk([&](Operation *op) { group(op); });
    function.walk([&](tile::DotOp dot) {
      assign(dot, takeover ? takeover->layoutOf(dot) : DotPlan(dot, vendor, block).resultLayout());
    });
    // A kernel that has been taken over cannot convert, so what looks like a dot's sums follows
    // them.
    if (takeover != nullptr)
      function.walk([&](tile::DotOp dot) {
        for (const Value tile : tiles)
          if (shapeOf(tile) == shapeOf(dot) && tile.getDefiningOp<tile::BroadcastOp>())
            assign(tile, takeover->layoutOf(dot));
      });
    llvm::stable_sort(tiles, [](Value a, Value b) {
      return ShapedType::getNumElements(shapeOf(a)) > ShapedType::getNumElements(shapeOf(b));
    });
    for (const Value tile : tiles)
      if (!layouts.contains(tile))
        assign(tile, bestForMemory(tile));
    return std::move(layouts);
  }

private:
  void group(Operation *op) {
    auto join = [&](ValueRange some, ValueRange others) {
      for (auto [one, other] : llvm::zip(some, others))
        if (isTile(one) && isTile(other))
          groups.unionSets(one, other);
    };
    for (const Value result : op->getResults())
      if (isTile(result)) {
        tiles.push_back(result);
        groups.insert(result);
      }
    if (op->hasTrait<OpTrait::Elementwise>() || isa<tile::GatherOp, tile::ScanOp>(op)) {
      for (const Value operand : op->getOperands())
        join(operand, op->getResults());
    } else if (auto dot = dyn_cast<tile::DotOp>(op)) {
      join(dot.getAccumulator(), op->getResults());
    } else if (auto loop = dyn_cast<scf::ForOp>(op)) {
      join(loop.getInitArgs(), op->getResults());
      join(loop.getRegionIterArgs(), op->getResults());
    } else if (isa<scf::YieldOp>(op)) {
      join(op->getOperands(), op->getParentOp()->getResults());
    }
  }

  void assign(Value tile, const Layout &layout) {
    if (layouts.contains(tile))
      return;
    for (const Value member : groups.members(tile))
      layouts[member] = layout;
    for (const Value member : groups.members(tile)) {
      if (auto broadcast = member.getDefiningOp<tile::BroadcastOp>())
        assign(broadcast.getSource(), layout.keeping(broadcast.getDims()));
      for (Operation *user : member.getUsers()) {
        if (auto reduce = dyn_cast<tile::ReduceOp>(user))
          assign(reduce, layout.keeping(dimsBesides(member, reduce.getDims())));
        if (auto scan = dyn_cast<tile::ScanOp>(user))
          assign(scan.getTotal(), layout.keeping(dimsBesides(member, scan.getDimAttr().getInt())));
      }
    }
  }

  Layout bestForMemory(Value tile) const {
    const ArrayRef<int64_t> shape = shapeOf(tile);
    if (shape.empty())
      return Layout::coalesced(shape, 0, 1, block);
    // For each dimension, the accesses that are fastest along it: their bytes, and the width that
    // all of them can take.
    SmallVector<int64_t> bytes(shape.size());
    SmallVector<int64_t> widths(shape.size(), kWidestAccess);
    auto count = [&](const Access &access) {
      bytes[access.fastDim] += bytesOf(access.elementType);
      widths[access.fastDim] = std::min(widths[access.fastDim], access.width);
    };
    for (const Value member : groups.members(tile)) {
      if (isa_and_present<tile::LoadOp, tile::GatherOp>(member.getDefiningOp()))
        count(Access(member.getDefiningOp()));
      for (Operation *user : member.getUsers())
        if (isa<tile::StoreOp>(user))
          count(Access(user));
    }
    const auto dim = static_cast<int>(bytes.rend() - llvm::max_element(llvm::reverse(bytes)) - 1);
    constexpr int64_t kWidthWithoutAccesses = 4;
    return Layout::coalesced(shape, dim, bytes[dim] > 0 ? widths[dim] : kWidthWithoutAccesses,
                             block);
  }

  const Vendor &vendor;
  ThreadBlock block;
  SmallVector<Value> tiles;
  llvm::EquivalenceClasses<Value> groups;
  DenseMap<Value, Layout> layouts;
};

} // namespace

DenseMap<Value, Layout> assignLayouts(func::FuncOp function, const Vendor &vendor,
                                      ThreadBlock block, const Takeover *takeover) {
  return Assigner(vendor, block).run(function, takeover);
}

SmallVector<int64_t> dimsBesides(Value tile, ArrayRef<int64_t> dropped) {
  return llvm::filter_to_vector(llvm::seq<int64_t>(std::ssize(shapeOf(tile))),
                                [&](int64_t dim) { return !llvm::is_contained(dropped, dim); });
}

} // namespace tw::simt
