#include "graph/rewrite/Numbers.h"

#include "graph/ConstantData.h"
#include "graph/GraphDialect.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace tw::graph {
namespace {

using Numbers = std::valarray<double>;

template <typename Float>
Numbers elementsOf(ElementsAttr data) {
  std::vector<Float> stored(data.getNumElements());
  llvm::copy(ConstantBytes(data).get(), reinterpret_cast<uint8_t *>(stored.data()));
  Numbers numbers(stored.size());
  llvm::copy(stored, std::begin(numbers));
  return numbers;
}

class Calculator {
public:
  explicit Calculator(size_t count) : count(count) {}

  /// `count` of them, so that one number is repeated.
  std::optional<Numbers> of(Value value) {
    constexpr int kMostSteps = 256;
    const Shape shape = shapeOf(value.getType());
    if (++steps > kMostSteps || !isa<Float32Type, Float64Type>(getElementTypeOrSelf(value)) ||
        llvm::count(shape, 1) + 1 < std::ssize(shape))
      return std::nullopt;
    std::optional<Numbers> numbers = compute(value);
    if (numbers && numbers->size() == 1)
      return Numbers((*numbers)[0], count);
    return numbers && numbers->size() == count ? numbers : std::nullopt;
  }

private:
  std::optional<Numbers> compute(Value value) {
    if (auto argument = dyn_cast<BlockArgument>(value)) {
      auto generic = cast<linalg::GenericOp>(argument.getOwner()->getParentOp());
      return of(generic.getMatchingOpOperand(argument)->get());
    }
    Operation *op = value.getDefiningOp();
    if (auto constant = dyn_cast<arith::ConstantOp>(op)) {
      if (auto scalar = dyn_cast<FloatAttr>(constant.getValue()))
        return Numbers{scalar.getValueAsDouble()};
      const auto data = cast<ElementsAttr>(constant.getValue());
      return data.getElementType().isF32() ? elementsOf<float>(data) : elementsOf<double>(data);
    }
    if (isa<ReshapeOp, linalg::FillOp>(op))
      return of(op->getOperand(0));
    if (auto generic = dyn_cast<linalg::GenericOp>(op))
      return generic.getNumReductionLoops() == 0 &&
                     llvm::all_of(generic.getIndexingMapsArray(),
                                  [](AffineMap map) { return map.isProjectedPermutation(true); })
                 ? of(generic.getBody()->getTerminator()->getOperand(0))
                 : std::nullopt;
    return isa<arith::AddFOp, arith::SubFOp, arith::MulFOp, arith::DivFOp, math::SqrtOp,
               math::RsqrtOp>(op)
               ? apply(op)
               : std::nullopt;
  }

  std::optional<Numbers> apply(Operation *op) {
    const std::optional<Numbers> a = of(op->getOperand(0));
    const std::optional<Numbers> b = op->getNumOperands() == 2 ? of(op->getOperand(1)) : a;
    if (!a || !b)
      return std::nullopt;
    return TypeSwitch<Operation *, Numbers>(op)
        .Case([&](arith::AddFOp) -> Numbers { return *a + *b; })
        .Case([&](arith::SubFOp) -> Numbers { return *a - *b; })
        .Case([&](arith::MulFOp) -> Numbers { return *a * *b; })
        .Case([&](arith::DivFOp) -> Numbers { return *a / *b; })
        .Case([&](math::SqrtOp) -> Numbers { return std::sqrt(*a); })
        .Default([&](Operation *) -> Numbers { return 1.0 / std::sqrt(*a); });
  }

  size_t count;
  int steps = 0;
};

} // namespace

std::optional<Numbers> numbersOf(Value known) {
  return Calculator(*elementCount(shapeOf(known.getType())).constant()).of(known);
}

} // namespace tw::graph
