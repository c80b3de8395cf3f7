#include "graph/fusion/SortKeys.h"

#include "graph/Expr.h"
#include "graph/fusion/ScalarOps.h"

using namespace mlir;

namespace tw::graph {

Value emitSortKey(ImplicitLocOpBuilder &builder, indirect::ArgsortOp op, Value element) {
  Expr key(builder, beforeStore(builder, element, op.getKeys().getType().getElementType()));
  const int64_t greatest = llvm::maxIntN(key.bits());
  if (key.isFloat()) {
    // The two zeros are equal, and so are all NaNs.
    const Expr bits = key.bitcast(builder.getIntegerType(key.bits()));
    const Expr number(builder, element);
    const Expr isNaN = number != number; // NOLINT(misc-redundant-expression)
    key = select(isNaN, greatest, select(bits < 0, 0 - (bits & greatest), bits));
  } else if (op.getIsUnsigned()) {
    key = key ^ ~greatest;
  }
  return (op.getDescends() ? ~key : key).value();
}

} // namespace tw::graph
