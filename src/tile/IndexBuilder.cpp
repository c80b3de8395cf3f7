#include "tile/IndexBuilder.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"

#include <numeric>

using namespace mlir;

namespace tw::tile {

IndexBuilder::IndexBuilder(func::FuncOp function, std::span<const Guard> guards)
    : ImplicitLocOpBuilder(function.getLoc(), function.getContext()), function(function),
      guards(guards) {
  setInsertionPointToStart(&function.front());
  prologueEnd = arith::ConstantIndexOp::create(*this, 0);
}

SizeExpr IndexBuilder::known(const SizeExpr &size) const {
  for (const Guard &guard : guards)
    if (guard.kind == Guard::Kind::Equal && guard.left == size && guard.right.constant())
      return guard.right;
  return size;
}

int64_t IndexBuilder::divisorOf(const SizeExpr &size) const {
  int64_t divisor = size.divisor();
  for (const Guard &guard : guards)
    if (guard.kind == Guard::Kind::MultipleOf && size.divideExactly(guard.left))
      divisor = std::lcm(divisor, guard.right.constant().value_or(1));
  return divisor;
}

SizeExpr IndexBuilder::limitOf(const SizeExpr &size) const {
  for (const Guard &guard : guards)
    if (guard.kind == Guard::Kind::AtMost && guard.left == size && guard.right.constant())
      return guard.right;
  return size;
}

Value IndexBuilder::argumentFor(int symbol) {
  for (const BlockArgument argument : function.getArguments())
    if (function.getArgAttr(argument.getArgNumber(), kSymbolAttr) == getI64IntegerAttr(symbol))
      return argument;
  const DictionaryAttr facts = getDictionaryAttr(
      {getNamedAttr(kSymbolAttr, getI64IntegerAttr(symbol)),
       getNamedAttr(kDivisorAttr, getI64IntegerAttr(divisorOf(SizeExpr::symbol(symbol))))});
  (void)function.insertArgument(function.getNumArguments(), getIndexType(), facts, getLoc());
  return function.getArguments().back();
}

Value IndexBuilder::valueOfFactor(const SizeExpr::Factor &factor) {
  using enum SizeExpr::Factor::Kind;
  if (factor.kind == Symbol)
    return argumentFor(factor.symbol);
  const Value a = valueOf(factor.operands[0]);
  const Value b = valueOf(factor.operands[1]);
  if (factor.kind != FloorDiv)
    return factor.kind == Min ? min(a, b) : max(a, b);
  const Value byZero = compare(arith::CmpIPredicate::eq, b, valueOf(0));
  return createOrFold<arith::FloorDivSIOp>(createOrFold<arith::SelectOp>(byZero, valueOf(0), a),
                                           createOrFold<arith::SelectOp>(byZero, valueOf(1), b));
}

Value IndexBuilder::valueOf(const SizeExpr &given) {
  const SizeExpr size = known(given);
  if (auto found = sizes.find(size); found != sizes.end())
    return found->second;
  const InsertionGuard guard(*this);
  setInsertionPoint(prologueEnd);
  Value sum = arith::ConstantIndexOp::create(*this, size.constantTerm());
  for (const SizeExpr::Term &term : size.symbolicTerms()) {
    Value product = valueOf(term.coefficient);
    for (const SizeExpr::Factor &factor : term.factors)
      product = mul(valueOfFactor(factor), product);
    sum = add(product, sum);
  }
  return sizes[size] = sum;
}

void IndexBuilder::when(Value condition, llvm::function_ref<void()> body) {
  if (std::optional<int64_t> constant = getConstantIntValue(condition)) {
    if (*constant != 0)
      body();
    return;
  }
  auto branch = scf::IfOp::create(*this, condition, /*withElseRegion=*/false);
  const InsertionGuard guard(*this);
  setInsertionPointToStart(branch.thenBlock());
  body();
}

Tiles IndexBuilder::choose(Value condition, llvm::function_ref<Tiles()> chosen,
                           llvm::function_ref<Tiles()> otherwise) {
  if (std::optional<int64_t> constant = getConstantIntValue(condition))
    return *constant != 0 ? chosen() : otherwise();
  auto arm = [this](llvm::function_ref<Tiles()> body) {
    return [this, body](OpBuilder &, Location) { scf::YieldOp::create(*this, body()); };
  };
  return scf::IfOp::create(*this, getLoc(), condition, arm(chosen), arm(otherwise)).getResults();
}

Value IndexBuilder::scratch(int64_t elements, Type elementType) {
  const InsertionGuard guard(*this);
  setInsertionPoint(prologueEnd);
  return ScratchOp::create(*this, MemRefType::get({elements}, elementType));
}

} // namespace tw::tile
