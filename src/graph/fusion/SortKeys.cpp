#include "graph/fusion/SortKeys.h"

#include "graph/Expr.h"
#include "graph/fusion/ScalarOps.h"

using namespace mlir;

namespace tw::graph {
namespace {

/// Maps the elements one to one to integers as wide, which ascend in the order that is wanted.
class Keys {
public:
  explicit Keys(indirect::SortRowsOp op)
      : type(storageTypeOf(op.getKeys().getType().getElementType())),
        integer(IntegerType::get(op.getContext(), type.getIntOrFloatBitWidth())),
        greatest(llvm::maxIntN(integer.getWidth())),
        flipped((op.getDescends() ? -1 : 0) ^ (op.getIsUnsigned() ? ~greatest : 0)) {}

  /// The negative NaNs, which would come first, wrap around to the end.
  Expr keyOf(const Expr &element) const {
    return (element.isFloat() ? mirrored(element.bitcast(integer)) - nans() : element) ^ flipped;
  }

  Expr elementOf(const Expr &key) const {
    return type.isInteger() ? key ^ flipped : mirrored((key ^ flipped) + nans()).bitcast(type);
  }

  /// The two zeros are equal, and so are all NaNs.
  SmallVector<int64_t> ties() const {
    if (type.isInteger())
      return {};
    SmallVector<int64_t> ends{-1 - nans(), -nans(), greatest - 2 * nans() + 1, greatest};
    for (int64_t &end : ends)
      end ^= flipped;
    llvm::sort(ends);
    return ends;
  }

private:
  /// Reverses the order of the negative numbers.
  Expr mirrored(const Expr &bits) const { return bits ^ ((bits >> (bits.bits() - 1)) & greatest); }

  /// How many there are of one sign.
  int64_t nans() const {
    const llvm::fltSemantics &format = cast<FloatType>(type).getFloatSemantics();
    const APFloat last =
        APFloat::semanticsHasInf(format) ? APFloat::getInf(format) : APFloat::getLargest(format);
    return greatest - last.bitcastToAPInt().getSExtValue();
  }

  Type type;
  IntegerType integer;
  int64_t greatest;
  int64_t flipped;
};

} // namespace

Value sortElements(ImplicitLocOpBuilder &builder, indirect::SortRowsOp op, Value element,
                   Value position) {
  const Keys keys(op);
  const Type type = op.getKeys().getType().getElementType();
  const Value key = keys.keyOf({builder, beforeStore(builder, element, type)}).value();
  const bool givesPositions = op.getGivesPositions();
  const Value sorted =
      indirect::SortOp::create(builder, (givesPositions ? position : key).getType(), key, position,
                               keys.ties(), givesPositions);
  return givesPositions ? sorted
                        : afterLoad(builder, keys.elementOf({builder, sorted}).value(), type);
}

} // namespace tw::graph
