#include "frontend/linalg/Structured.h"

#include "frontend/linalg/GraphOps.h"
#include "graph/Diagnostics.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;

namespace tw::frontend {
namespace {

/// The least and the greatest value of an index.
struct Span {
  SizeExpr least;
  SizeExpr greatest;
};

/// Nothing, unless `index` is linear in the loops.
std::optional<Span> spanOf(AffineExpr index, const Shape &loopSizes) {
  if (auto loop = dyn_cast<AffineDimExpr>(index))
    return Span{0, loopSizes[loop.getPosition()] - 1};
  if (auto constant = dyn_cast<AffineConstantExpr>(index))
    return Span{constant.getValue(), constant.getValue()};
  if (index.getKind() != AffineExprKind::Add && index.getKind() != AffineExprKind::Mul)
    return std::nullopt;
  const auto binary = cast<AffineBinaryOpExpr>(index);
  const std::optional<Span> left = spanOf(binary.getLHS(), loopSizes);
  const std::optional<Span> right = spanOf(binary.getRHS(), loopSizes);
  if (!left || !right)
    return std::nullopt;
  if (index.getKind() == AffineExprKind::Add)
    return Span{left->least + right->least, left->greatest + right->greatest};
  const auto factor = dyn_cast<AffineConstantExpr>(binary.getRHS());
  if (!factor)
    return std::nullopt;
  const Span scaled{left->least * factor.getValue(), left->greatest * factor.getValue()};
  return factor.getValue() < 0 ? Span{scaled.greatest, scaled.least} : scaled;
}

/// `total = combiner(total, term)`, where the term is one value or the product of two.
struct Reduction {
  OperationName combiner;
  SmallVector<Value, 2> factors;
  bool isNegated = false;
};

std::optional<Reduction> matchReduction(Value yielded, Value total) {
  Operation *op = yielded.getDefiningOp();
  if (op == nullptr || !llvm::is_contained(op->getOperands(), total))
    return std::nullopt;
  const OperationName addF(arith::AddFOp::getOperationName(), op->getContext());
  const OperationName addI(arith::AddIOp::getOperationName(), op->getContext());
  if (auto fma = dyn_cast<math::FmaOp>(op); fma && fma.getC() == total)
    return Reduction{addF, {fma.getA(), fma.getB()}};
  if (isa<arith::SubFOp, arith::SubIOp>(op) && op->getOperand(0) == total)
    return Reduction{isa<arith::SubFOp>(op) ? addF : addI, {op->getOperand(1)}, true};
  if (!isa<arith::AddFOp, arith::MulFOp, arith::MaximumFOp, arith::MinimumFOp, arith::MaxNumFOp,
           arith::MinNumFOp, arith::AddIOp, arith::MulIOp, arith::MaxSIOp, arith::MinSIOp,
           arith::MaxUIOp, arith::MinUIOp, arith::AndIOp, arith::OrIOp, arith::XOrIOp>(op))
    return std::nullopt;
  const Value term = op->getOperand(op->getOperand(0) == total ? 1 : 0);
  if (auto product = term.getDefiningOp<arith::MulFOp>())
    if (product->getBlock() == op->getBlock())
      return Reduction{op->getName(), product.getOperands()};
  return Reduction{op->getName(), {term}};
}

Type accumulatorType(const Reduction &reduction, Type type) {
  const StringRef combiner = reduction.combiner.getStringRef();
  const bool rounds = combiner == arith::AddFOp::getOperationName() ||
                      combiner == arith::MulFOp::getOperationName();
  return rounds && type.getIntOrFloatBitWidth() == 16 ? Float32Type::get(type.getContext()) : type;
}

Value negate(ImplicitLocOpBuilder &builder, Value value) {
  if (isa<FloatType>(value.getType()))
    return arith::NegFOp::create(builder, value);
  const Value zero = arith::ConstantOp::create(builder, builder.getZeroAttr(value.getType()));
  return arith::SubIOp::create(builder, zero, value);
}

class StructuredImporter {
public:
  StructuredImporter(linalg::LinalgOp op, ImplicitLocOpBuilder &builder, SizeSolver &sizes,
                     llvm::function_ref<Value(Value)> graphValue)
      : op(op), builder(builder), sizes(sizes), graphValue(graphValue),
        maps(op.getIndexingMapsArray()),
        operands(llvm::map_to_vector(op->getOperands(), graphValue)) {}

  Result<SmallVector<Value>> run() {
    TW_TRY(const Shape loopSizes, unifyLoopSizes());
    TW_CHECK(checkBounds(loopSizes));
    SmallVector<Value> results;
    for (OpOperand &output : op.getDpsInitsMutable()) {
      TW_TRY(results.emplace_back(), importOutput(output));
    }
    return results;
  }

private:
  std::string name() { return printed(op->getName()); }
  Shape shapeOf(size_t operand) const { return graph::shapeOf(operands[operand].getType()); }

  Result<Shape> unifyLoopSizes() {
    Shape loopSizes(op.getNumLoops());
    std::vector<std::optional<std::pair<size_t, size_t>>> origins(loopSizes.size());
    auto describe = [&](size_t operand, size_t dim) {
      const Shape shape = shapeOf(operand);
      return fmt::format("dimension {} of operand {} {} is {}", dim, operand, sizes.str(shape),
                         sizes.str(shape[dim]));
    };
    for (auto [operand, map] : llvm::enumerate(maps))
      for (auto [dim, size] : llvm::enumerate(shapeOf(operand))) {
        const auto index = dyn_cast<AffineDimExpr>(map.getResult(dim));
        if (!index)
          continue;
        auto &origin = origins[index.getPosition()];
        if (!origin) {
          origin = {operand, dim};
          loopSizes[index.getPosition()] = size;
        } else if (!sizes.unify(loopSizes[index.getPosition()], size, op.getLoc())) {
          return fail(ErrorKind::Shape, "'{}' needs two sizes to be equal, but {} and {}", name(),
                      describe(origin->first, origin->second), describe(operand, dim));
        }
      }
    return loopSizes;
  }

  /// For the indices that are not just a loop, such as those of a sliding window.
  Status checkBounds(const Shape &loopSizes) {
    const bool isEmpty = llvm::is_contained(sizes.resolve(loopSizes), SizeExpr(0));
    for (auto [operand, map] : llvm::enumerate(maps))
      for (auto [index, size] : llvm::zip(map.getResults(), shapeOf(operand))) {
        const std::optional<Span> span = spanOf(index, loopSizes);
        if (!span)
          return fail(ErrorKind::Unsupported, "'{}' has the index {}, which is not linear", name(),
                      printed(index));
        if (isEmpty || isa<AffineDimExpr>(index))
          continue;
        if (!sizes.require({Guard::Kind::AtMost, 0, span->least}, op.getLoc()) ||
            !sizes.require({Guard::Kind::AtMost, span->greatest + 1, size}, op.getLoc()))
          return fail(ErrorKind::Shape, "'{}' indexes a size of {} in operand {} from {} to {}",
                      name(), sizes.str(size), operand, sizes.str(span->least),
                      sizes.str(span->greatest));
      }
    return {};
  }

  /// A dimension of size 1 that the map indexes with 0 is left out while the op runs.
  Result<Value> importOutput(OpOperand &output) {
    const AffineMap written = maps[output.getOperandNumber()];
    const Shape shape = shapeOf(output.getOperandNumber());
    Shape keptSizes;
    SmallVector<AffineExpr> keptIndices;
    for (auto [index, size] : llvm::zip(written.getResults(), shape))
      if (index != 0 || !sizes.unify(size, 1, op.getLoc())) {
        keptSizes.push_back(size);
        keptIndices.push_back(index);
      }
    const AffineMap map = AffineMap::get(written.getNumDims(), 0, keptIndices, op.getContext());
    if (!map.isProjectedPermutation())
      return fail(ErrorKind::Unsupported, "'{}' writes through the map {}", name(),
                  printed(written))
          .note("each index of an output has to be a loop of its own");
    TW_TRY(const Value result, map.isPermutation() ? importMap(output, keptSizes, map)
                                                   : importReduction(output, keptSizes, map));
    return emitReshape(builder, result, shape);
  }

  Result<Value> importMap(OpOperand &output, const Shape &shape, AffineMap map) {
    GenericWriter writer(builder);
    TW_TRY(const auto elements, copyBody(op.getMatchingYieldValue(&output)->get(), writer));
    return writer.map(elements.front(), shape, map);
  }

  Result<Value> importReduction(OpOperand &output, const Shape &shape, AffineMap map) {
    const Value total = op.getMatchingBlockArgument(&output);
    const std::optional<Reduction> reduction =
        matchReduction(op.getMatchingYieldValue(&output)->get(), total);
    if (!reduction)
      return unsupportedReduction();
    GenericWriter writer(builder);
    TW_TRY(const auto factors, copyBody(reduction->factors, writer));
    const Type wide = accumulatorType(*reduction, total.getType());
    Value term = emitFloatCast(writer.body, factors.front(), wide);
    if (factors.size() == 2)
      term = arith::MulFOp::create(writer.body, term, emitFloatCast(writer.body, factors[1], wide));
    if (reduction->isNegated)
      term = negate(writer.body, term);
    keepLoopSizes(writer, map);
    const Value init = emitReshape(builder, operands[output.getOperandNumber()], shape);
    const Value result =
        writer.reduce(reduction->combiner, term, emitFloatCast(builder, init, wide), map);
    return emitFloatCast(builder, result, total.getType());
  }

  Failure unsupportedReduction() {
    return fail(ErrorKind::Unsupported, "'{}' has a reduction of a form that is not supported",
                name())
        .note("yield a sum, product, maximum, minimum, and, or or xor of the output and a term "
              "that depends on no reduced output");
  }

  /// An operand that the body ignores stays if it alone gives a reduced loop its size.
  void keepLoopSizes(GenericWriter &writer, AffineMap outputMap) {
    for (auto [operand, map] : llvm::zip(operands, maps))
      for (const AffineExpr index : map.getResults())
        if (auto loop = dyn_cast<AffineDimExpr>(index))
          if (!outputMap.isFunctionOfDim(loop.getPosition()) &&
              !writer.hasSizeOf(loop.getPosition()))
            writer.read(operand, map);
  }

  /// Copies the part of the body that `roots` depend on, and gives their copies.
  Result<SmallVector<Value>> copyBody(ValueRange roots, GenericWriter &writer) {
    Block &body = *op.getBlock();
    DenseSet<Value> needed(roots.begin(), roots.end());
    for (Operation &inner : llvm::reverse(body.without_terminator())) {
      if (!isArithmetic(&inner) && !isa<arith::ConstantOp, linalg::IndexOp>(inner))
        return unsupported(&inner).note("the body of '{}' may hold arith, math and linalg.index",
                                        name());
      if (needed.contains(inner.getResult(0)))
        needed.insert_range(inner.getOperands());
    }

    IRMapping copies;
    for (auto [operand, element] :
         llvm::zip(op.getOpOperandsMatchingBBargs(), body.getArguments())) {
      const size_t number = operand->getOperandNumber();
      if (!needed.contains(element))
        continue;
      if (op.isDpsInit(operand) && getUnusedDimsBitVector(maps[number]).any())
        return unsupportedReduction();
      copies.map(element, writer.read(operands[number], maps[number]));
    }
    auto copyOf = [&](Value value) {
      if (copies.contains(value))
        return copies.lookup(value);
      return writer.read(graphValue(value), AffineMap::get(op.getNumLoops(), 0, op.getContext()));
    };
    for (Operation &inner : body.without_terminator()) {
      if (!needed.contains(inner.getResult(0)))
        continue;
      TW_TRY(const Value copy,
             copyOp(&inner, llvm::map_to_vector(inner.getOperands(), copyOf), writer));
      copies.map(inner.getResult(0), copy);
    }
    return llvm::map_to_vector<6>(roots, copyOf);
  }

  Result<Value> copyOp(Operation *inner, ValueRange arguments, GenericWriter &writer) {
    if (auto index = dyn_cast<linalg::IndexOp>(inner))
      return linalg::IndexOp::create(writer.body, index.getDim()).getResult();
    if (llvm::any_of(inner->getOperandTypes(), llvm::IsaPred<ShapedType>))
      return unsupported(inner).note("the body of '{}' works on scalars", name());
    return emitScalarOp(isa<arith::ConstantOp>(inner) ? builder : writer.body, inner, arguments);
  }

  linalg::LinalgOp op;
  ImplicitLocOpBuilder &builder;
  SizeSolver &sizes;
  llvm::function_ref<Value(Value)> graphValue;
  SmallVector<AffineMap> maps;
  SmallVector<Value> operands;
};

} // namespace

Result<SmallVector<Value>> importStructured(linalg::LinalgOp op, ImplicitLocOpBuilder &builder,
                                            SizeSolver &sizes,
                                            llvm::function_ref<Value(Value)> graphValue) {
  return StructuredImporter(op, builder, sizes, graphValue).run();
}

} // namespace tw::frontend
