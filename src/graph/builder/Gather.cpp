#include "graph/builder/Gather.h"

#include "graph/GraphDialect.h"
#include "graph/builder/Shapes.h"
#include "graph/builder/Term.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

namespace tw::graph {
namespace {

/// The 64-bit type that holds each index of `indices`.
ElementType widened(Value indices) {
  return isUnsigned(indices.type()) ? ElementType::U64 : ElementType::I64;
}

/// The elements of a constant of an integer type. They saturate.
std::optional<std::vector<int64_t>> constantIntegersOf(Value value) {
  auto constant = value->ir.getDefiningOp<mlir::arith::ConstantOp>();
  if (!constant || isFloat(value.type()))
    return std::nullopt;
  std::vector<int64_t> integers;
  const auto add = [&](const llvm::APInt &bits) {
    constexpr int64_t kLargest = std::numeric_limits<int64_t>::max();
    const bool hasSign = infoOf(value.type()).typeClass == TypeClass::Signed;
    integers.push_back(hasSign ? std::max(bits.getSExtValue(), -kLargest)
                               : static_cast<int64_t>(bits.getLimitedValue(kLargest)));
  };
  if (value.isWeak()) {
    add(*integerLiteralOf(value));
    return integers;
  }
  const std::vector<uint8_t> bytes = bytesOfConstant(cast<mlir::ElementsAttr>(constant.getValue()));
  const int width = bytesOf(value.type());
  for (size_t offset = 0; offset < bytes.size(); offset += width) {
    llvm::APInt bits(8 * width, 0);
    llvm::LoadIntFromMemory(bits, &bytes[offset], width);
    add(bits);
  }
  return integers;
}

Status checkIndices(Builder &builder, Emitter &emitter, std::string_view name, Value indices,
                    size_t axis, const SizeExpr &size) {
  if (isFloat(indices.type()) || indices.type() == ElementType::Bool)
    return emitter
        .error(ErrorKind::Type, "{} needs integers as indices, not {}", name,
               nameOf(indices.type()))
        .note("{}", isFloat(indices.type())
                        ? "convert them with astype"
                        : "with a mask, the result's shape would depend on values; use where");
  if (const std::optional<std::vector<int64_t>> known = constantIntegersOf(indices)) {
    if (known->empty())
      return {};
    TW_CHECK(checkIndex(emitter, std::ranges::min(*known), axis, size));
    return checkIndex(emitter, std::ranges::max(*known), axis, size);
  }
  const Shape &shape = indices.shape();
  const std::array operands{Operand{indices, widened(indices), broadcastLoops(shape, shape)},
                            Operand{builder.size(size), widened(indices)}};
  const Value isOutside =
      emitter.map(shape, ElementType::Bool, operands, [](std::span<const Expr> e) {
        return e[0].isUnsigned() ? e[0] >= e[1] : (e[0] < -e[1]) | (e[0] >= e[1]);
      });
  return builder.refuseIf(
      isOutside, fmt::format("{} got an index that is out of range for axis {}, of size {}", name,
                             axis, emitter.str(size)));
}

} // namespace

Status checkIndex(Emitter &emitter, const SizeExpr &index, size_t axis, const SizeExpr &size) {
  if (emitter.symbols.requireAtMost(index + 1, size) &&
      emitter.symbols.requireAtMost(0 - index, size))
    return {};
  return emitter.error(ErrorKind::Index, "the index {} is out of range for axis {}, of size {}",
                       emitter.str(index), axis, emitter.str(size));
}

Status Builder::refuseIf(Value condition, const std::string &message) {
  TW_TRY(const Value holds, reduce("any", condition));
  emitter->refuse(holds, message);
  return {};
}

Result<Value> Builder::checkedIndices(std::string_view name, Value indices, int64_t axis,
                                      const SizeExpr &size) {
  TW_CHECK(checkIndices(*this, *emitter, name, indices, axis, size));
  const Term wide = Term(*this, indices).to(ElementType::I64);
  return wide.apply("less", 0).apply("where", wide + size, wide);
}

Value pickAlong(Emitter &emitter, Value x, Value indices, int dim) {
  Shape shape = emitter.shapeOf(x);
  shape[dim] = emitter.shapeOf(indices)[dim];
  const Operand operand{indices, ElementType::I64, broadcastLoops(emitter.shapeOf(indices), shape)};
  return emitter.map(shape, x.type(), {&operand, 1}, [&](std::span<const Expr> e) {
    llvm::SmallVector<Expr> place;
    for (int loop = 0; loop < x.rank(); ++loop)
      place.push_back(loop == dim ? e[0] : emitter.loopIndex(loop));
    return emitter.extract(x, place);
  });
}

Result<Value> gather(Builder &builder, Emitter &emitter, std::string_view name, Value x,
                     const Shape &shape, std::span<const Pick> picks) {
  TW_CHECK(emitter.checkShape(shape));
  std::vector<Operand> operands;
  for (auto [axis, pick, size] : llvm::enumerate(picks, emitter.shapeOf(x))) {
    if (!pick.indices)
      continue;
    TW_CHECK(checkIndices(builder, emitter, name, *pick.indices, axis, size));
    operands.push_back({*pick.indices, widened(*pick.indices), pick.loops});
    operands.push_back({builder.size(size), ElementType::I64});
  }
  return emitter.map(shape, x.type(), operands, [&](std::span<const Expr> elements) {
    llvm::SmallVector<Expr> indices;
    for (const Pick &pick : picks) {
      if (!pick.indices) {
        indices.push_back(emitter.loopIndex(pick.loops[0]));
        continue;
      }
      const Expr &index = elements[0];
      indices.push_back(index.isUnsigned() ? index : select(index < 0, index + elements[1], index));
      elements = elements.subspan(2);
    }
    return emitter.extract(x, indices);
  });
}

} // namespace tw::graph
