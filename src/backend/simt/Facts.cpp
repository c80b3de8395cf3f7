#include "backend/simt/Facts.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/Matchers.h"

#include <numeric>

using namespace mlir;

namespace tw::simt {
namespace {

/// Stands for a dimension that a value lacks.
constexpr int64_t kAbsent = -1;

int64_t capped(int64_t multiple) { return std::gcd(multiple, kWidestAccess); }

bool isOne(Value value) {
  auto splat = value.getDefiningOp<tile::SplatOp>();
  return matchPattern(splat ? splat.getScalar() : value, m_One());
}

/// The longest runs in which `counter` counts up, and `other` is one multiple of their length.
/// Within such a run, neither their quotient nor their order changes.
int64_t runAgainst(Regularity counter, Regularity other) {
  return std::min({counter.countingRun, other.equalRun, other.divisor});
}

/// Of a kernel's read, index or range check.
Regularity ofLinearOp(Operation *op, ArrayRef<SizeExpr> at, int64_t axis) {
  int64_t others = kWidestAccess;
  for (auto [place, stride] : llvm::enumerate(at))
    others = static_cast<int64_t>(place) == axis ? others : std::gcd(others, stride.divisor());
  const Regularity index{.equalRun = at[axis] == 0 ? kWidestAccess : 1,
                         .countingRun = at[axis] == 1 ? others : 1,
                         .divisor = std::gcd(others, at[axis].divisor())};
  if (auto within = dyn_cast<kernel::WithinOp>(op)) {
    const int64_t end = within.getEndAttr() ? within.getEndAttr().getSizes()[0].divisor() : 0;
    return {.equalRun = std::max(index.equalRun, std::gcd(index.countingRun, end))};
  }
  if (auto read = dyn_cast<kernel::ReadOp>(op))
    return {.equalRun = read.isPlain() ? index.equalRun : 1};
  return index;
}

class Analysis {
public:
  Regularity of(Value value, int64_t dim) {
    if (dim != kAbsent && isTile(value) && cast<TensorType>(value.getType()).getDimSize(dim) == 1)
      dim = kAbsent;
    if (const auto found = known.find({value, dim}); found != known.end())
      return found->second;
    Regularity result = compute(value, dim);
    if (dim == kAbsent)
      result.equalRun = kWidestAccess;
    known[{value, dim}] = result;
    return result;
  }

private:
  Regularity compute(Value value, int64_t dim) {
    if (APInt number; matchPattern(value, m_ConstantInt(&number)))
      return {.equalRun = kWidestAccess, .divisor = capped(number.getSExtValue() % kWidestAccess)};
    if (value.getType().isIndex())
      return {.divisor = capped(tile::knownDivisor(value))};
    Operation *op = value.getDefiningOp();
    if (op == nullptr)
      return {};
    if (auto at = op->getAttrOfType<graph::SizesAttr>("at"))
      return ofLinearOp(op, at.getSizes(), dim);
    if (auto splat = dyn_cast<tile::SplatOp>(op))
      return of(splat.getScalar(), kAbsent);
    if (auto iota = dyn_cast<tile::IotaOp>(op))
      return {.countingRun = dim == kAbsent ? 1 : capped(iota.getType().getDimSize(0))};
    if (auto broadcast = dyn_cast<tile::BroadcastOp>(op)) {
      const ArrayRef<int64_t> dims = broadcast.getDims();
      const auto *place = llvm::find(dims, dim);
      return of(broadcast.getSource(), place == dims.end() ? kAbsent : place - dims.begin());
    }
    return op->hasTrait<OpTrait::Elementwise>() ? computeElementwise(op, dim) : Regularity();
  }

  Regularity computeElementwise(Operation *op, int64_t dim) {
    Regularity result{.equalRun = kWidestAccess};
    SmallVector<Regularity, 3> operands;
    for (const Value operand : op->getOperands()) {
      operands.push_back(of(operand, dim));
      result.equalRun = std::min(result.equalRun, operands.back().equalRun);
    }
    const Regularity a = operands.front();
    const Regularity b = operands.back();
    if (isa<arith::ExtSIOp, arith::ExtUIOp, arith::TruncIOp, arith::IndexCastOp>(op) ||
        (isa<arith::MulIOp>(op) && isOne(op->getOperand(1))))
      return a;
    if (isa<arith::AddIOp, arith::SubIOp>(op)) {
      result.divisor = std::min(a.divisor, b.divisor);
      result.countingRun =
          std::max(runAgainst(a, b), isa<arith::AddIOp>(op) ? runAgainst(b, a) : 1);
    } else if (isa<arith::MulIOp>(op)) {
      result.divisor = capped(a.divisor * b.divisor);
    } else if (isa<arith::SelectOp>(op)) {
      result.divisor = std::min(operands[1].divisor, b.divisor);
    } else if (isa<arith::DivUIOp>(op) || asksIfBelow(op)) {
      result.equalRun = std::max(result.equalRun, runAgainst(a, b));
    }
    return result;
  }

  static bool asksIfBelow(Operation *op) {
    using enum arith::CmpIPredicate;
    auto comparison = dyn_cast<arith::CmpIOp>(op);
    return comparison && llvm::is_contained({slt, ult, sge, uge}, comparison.getPredicate());
  }

  DenseMap<std::pair<Value, int64_t>, Regularity> known;
};

} // namespace

std::optional<SizeExpr> sizeOf(Value index) {
  if (const std::optional<int64_t> constant = getConstantIntValue(index))
    return *constant;
  Operation *op = index.getDefiningOp();
  if (!op) {
    auto argument = cast<BlockArgument>(index);
    auto function = dyn_cast<func::FuncOp>(argument.getOwner()->getParentOp());
    if (!function)
      return std::nullopt;
    auto symbol =
        function.getArgAttrOfType<IntegerAttr>(argument.getArgNumber(), tile::kSymbolAttr);
    return SizeExpr::symbol(static_cast<int>(symbol.getInt()));
  }
  if (!isa<arith::AddIOp, arith::SubIOp, arith::MulIOp, arith::FloorDivSIOp, arith::MinSIOp,
           arith::MaxSIOp>(op))
    return std::nullopt;
  const std::optional<SizeExpr> a = sizeOf(op->getOperand(0));
  const std::optional<SizeExpr> b = sizeOf(op->getOperand(1));
  if (!a || !b)
    return std::nullopt;
  return isa<arith::AddIOp>(op)    ? *a + *b
         : isa<arith::SubIOp>(op)  ? *a - *b
         : isa<arith::MulIOp>(op)  ? *a * *b
         : isa<arith::MinSIOp>(op) ? min(*a, *b)
         : isa<arith::MaxSIOp>(op) ? max(*a, *b)
                                   : floorDiv(*a, *b);
}

bool isRecomputable(Value tile) {
  SetVector<Value> tiles;
  tiles.insert(tile);
  for (size_t next = 0; next < tiles.size(); ++next) {
    Operation *op = tiles[next].getDefiningOp();
    if (op == nullptr ||
        !(op->hasTrait<OpTrait::Elementwise>() ||
          isa<arith::ConstantOp, tile::SplatOp, tile::IotaOp, tile::BroadcastOp>(op)))
      return false;
    tiles.insert_range(llvm::make_filter_range(op->getOperands(), isTile));
  }
  return true;
}

Regularity regularityOf(Value value, int64_t dim) { return Analysis().of(value, dim); }

} // namespace tw::simt
