#include "backend/math/Control.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using tw::graph::Expr;

namespace tw::vector_math {
namespace {

Value anyLane(Expr condition) {
  if (!isa<VectorType>(condition.value().getType()))
    return condition.value();
  return vector::ReductionOp::create(condition.builder(), vector::CombiningKind::OR,
                                     condition.value());
}

SmallVector<Value> valuesOf(const State &state) {
  return llvm::map_to_vector<6>(state, std::mem_fn(&Expr::value));
}

/// `values`, each read as its counterpart in `model` is.
State stateOf(ValueRange values, const State &model) {
  State state;
  for (auto [value, like] : llvm::zip_equal(values, model))
    state.emplace_back(like.builder(), value, like.isUnsigned());
  return state;
}

/// Makes a region's builder function that runs `fill` with our own builder inside that region.
template <typename Fill>
auto inside(ImplicitLocOpBuilder &builder, Fill fill) {
  return [&builder, fill](OpBuilder &nested, Location, auto... arguments) {
    const OpBuilder::InsertionGuard guard(builder);
    builder.setInsertionPointToEnd(nested.getInsertionBlock());
    fill(arguments...);
  };
}

} // namespace

State ifAny(Expr condition, llvm::function_ref<State()> compute, const State &otherwise) {
  ImplicitLocOpBuilder &builder = condition.builder();
  auto branch = scf::IfOp::create(
      builder, anyLane(condition),
      inside(builder, [&] { scf::YieldOp::create(builder, valuesOf(compute())); }),
      inside(builder, [&] { scf::YieldOp::create(builder, valuesOf(otherwise)); }));
  return stateOf(branch.getResults(), otherwise);
}

State whileAny(const State &initial, llvm::function_ref<Expr(const State &)> condition,
               llvm::function_ref<State(const State &)> step) {
  ImplicitLocOpBuilder &builder = initial[0].builder();
  const auto test = [&](ValueRange values) {
    scf::ConditionOp::create(builder, anyLane(condition(stateOf(values, initial))), values);
  };
  const auto body = [&](ValueRange values) {
    scf::YieldOp::create(builder, valuesOf(step(stateOf(values, initial))));
  };
  const SmallVector<Value> values = valuesOf(initial);
  auto loop = scf::WhileOp::create(builder, TypeRange(ValueRange(values)), values,
                                   inside(builder, test), inside(builder, body));
  return stateOf(loop.getResults(), initial);
}

State forEach(std::span<const double> table, const State &initial,
              llvm::function_ref<State(Expr, const State &)> step) {
  ImplicitLocOpBuilder &builder = initial[0].builder();
  const Value numbers =
      arith::ConstantOp::create(builder, builder.getF64VectorAttr({table.data(), table.size()}));
  const auto body = [&](Value index, ValueRange values) {
    Value number = vector::ExtractOp::create(builder, numbers, OpFoldResult(index));
    if (isa<VectorType>(values[0].getType()))
      number = vector::BroadcastOp::create(builder, values[0].getType(), number);
    scf::YieldOp::create(builder, valuesOf(step({builder, number}, stateOf(values, initial))));
  };
  const auto index = [&](int64_t value) -> Value {
    return arith::ConstantIndexOp::create(builder, value);
  };
  auto loop = scf::ForOp::create(builder, index(0), index(std::ssize(table)), index(1),
                                 valuesOf(initial), inside(builder, body));
  return stateOf(loop.getResults(), initial);
}

} // namespace tw::vector_math
