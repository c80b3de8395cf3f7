#include "frontend/linalg/Structured.h"

#include "frontend/linalg/Extremes.h"
#include "graph/Diagnostics.h"
#include "graph/Kernel.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;

namespace tw::frontend {
namespace {

/// `total = combiner(total, term)`, where the term is one value or the product of two.
struct Reduction {
  kernel::Combiner combiner;
  SmallVector<Value, 2> factors;
  bool isNegated = false;
};

std::optional<Reduction> matchReduction(Value yielded, Value total) {
  Operation *op = yielded.getDefiningOp();
  if (op == nullptr || !llvm::is_contained(op->getOperands(), total))
    return std::nullopt;
  if (auto fma = dyn_cast<math::FmaOp>(op); fma && fma.getC() == total)
    return Reduction{kernel::Combiner::Add, {fma.getA(), fma.getB()}};
  if (isa<arith::SubFOp, arith::SubIOp>(op) && op->getOperand(0) == total)
    return Reduction{kernel::Combiner::Add, {op->getOperand(1)}, true};
  const std::optional<kernel::Combiner> combiner = kernel::combinerOf(op);
  if (!combiner)
    return std::nullopt;
  const Value term = op->getOperand(op->getOperand(0) == total ? 1 : 0);
  if (auto product = term.getDefiningOp<arith::MulFOp>())
    if (product->getBlock() == op->getBlock())
      return Reduction{*combiner, product.getOperands()};
  return Reduction{*combiner, {term}};
}

Type accumulatorType(kernel::Combiner combiner, Type type) {
  const bool rounds = combiner == kernel::Combiner::Add || combiner == kernel::Combiner::Mul;
  return rounds && (type.isFloat(8) || type.isFloat(16)) ? Float32Type::get(type.getContext())
                                                         : type;
}

Value negate(ImplicitLocOpBuilder &builder, Value value) {
  if (isa<FloatType>(value.getType()))
    return arith::NegFOp::create(builder, value);
  const Value zero = arith::ConstantOp::create(builder, builder.getZeroAttr(value.getType()));
  return arith::SubIOp::create(builder, zero, value);
}

class StructuredImporter : Importing {
public:
  StructuredImporter(linalg::LinalgOp op, Importing importing)
      : Importing(importing), op(op), maps(op.getIndexingMapsArray()),
        operands(
            llvm::map_to_vector(op->getOperands(), [&](Value it) { return values.read(it); })) {}

  Result<SmallVector<Value>> run() {
    TW_TRY(const Shape loopSizes, unifyLoopSizes());
    TW_CHECK(checkBounds(loopSizes));
    Body body(*this, *op.getBlock(), loopSizes, bodyOperands());
    TW_CHECK(body.check());
    SmallVector<Value> results;
    for (OpOperand &output : op.getDpsInitsMutable()) {
      TW_TRY(results.emplace_back(), importOutput(body, output));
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
        const Span span = spanOf(index, loopSizes);
        if (!span.least)
          return fail(ErrorKind::Unsupported, "'{}' has the index {}, which is not linear", name(),
                      printed(index));
        if (isEmpty || isa<AffineDimExpr>(index))
          continue;
        if (!sizes.requireIndices(*span.least, *span.greatest, size, op.getLoc()))
          return fail(ErrorKind::Shape, "'{}' indexes a size of {} in operand {} from {} to {}",
                      name(), sizes.str(size), operand, sizes.str(*span.least),
                      sizes.str(*span.greatest));
      }
    return {};
  }

  SmallVector<Body::Operand> bodyOperands() {
    return llvm::map_to_vector(op.getOpOperandsMatchingBBargs(), [&](OpOperand *operand) {
      const size_t number = operand->getOperandNumber();
      const bool isReduced = op.isDpsInit(operand) && getUnusedDimsBitVector(maps[number]).any();
      return Body::Operand{isReduced ? Value() : operands[number], maps[number]};
    });
  }

  /// A dimension of size 1 that the map indexes with 0 is left out while the op runs.
  Result<Value> importOutput(Body &body, OpOperand &output) {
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
    TW_TRY(const Value result, map.isPermutation() ? importMap(body, output, keptSizes, map)
                                                   : importReduction(body, output, keptSizes, map));
    return emitReshape(builder, result, shape);
  }

  Result<Value> importMap(Body &body, OpOperand &output, const Shape &shape, AffineMap map) {
    GenericWriter writer(builder);
    TW_TRY(const auto elements, body.copy(op.getMatchingYieldValue(&output)->get(), writer));
    Value result = writer.map(elements.front(), shape, map);
    // A fill has no loops to schedule, but a copy of it has.
    if (op->hasAttr(kernel::kScheduleAttr) && result.getDefiningOp<linalg::FillOp>()) {
      GenericWriter copy(builder);
      result = copy.map(copy.read(result, map), shape, map);
    }
    return withSchedule(result);
  }

  Result<Value> importReduction(Body &body, OpOperand &output, const Shape &shape, AffineMap map) {
    const auto contentsOf = [&](OpOperand &operand) {
      return emitReshape(builder, operands[operand.getOperandNumber()], shape);
    };
    const Value old = contentsOf(output);
    if (const std::optional<Reduction> reduction = matchReduction(
            op.getMatchingYieldValue(&output)->get(), op.getMatchingBlockArgument(&output)))
      return emitReduction(body, *reduction, old, map);
    if (const std::optional<Extreme> extreme = matchExtreme(op, output)) {
      GenericWriter writer(builder);
      TW_TRY(const auto terms, body.copy(extreme->term, writer));
      return withSchedule(writer.reduce(extreme->combiner,
                                        emitTerm(*extreme, terms.front(), writer), old,
                                        body.loopSizes(), map));
    }
    if (const std::optional<Companion> companion = matchCompanion(op, output))
      return emitCompanion(builder, body, *companion, old, contentsOf(*companion->leader), map);
    return body.unsupportedReduction();
  }

  Result<Value> emitReduction(Body &body, const Reduction &reduction, Value old, AffineMap map) {
    GenericWriter writer(builder);
    TW_TRY(const auto factors, body.copy(reduction.factors, writer));
    const Type type = getElementTypeOrSelf(old);
    const Type wide = accumulatorType(reduction.combiner, type);
    Value term = emitFloatCast(writer.body, factors.front(), wide);
    if (factors.size() == 2)
      term = arith::MulFOp::create(writer.body, term, emitFloatCast(writer.body, factors[1], wide));
    if (reduction.isNegated)
      term = negate(writer.body, term);
    const Value result = writer.reduce(reduction.combiner, term, emitFloatCast(builder, old, wide),
                                       body.loopSizes(), map);
    return emitFloatCast(builder, withSchedule(result), type);
  }

  /// `result` comes from a linalg.generic with the loops of `op`.
  Value withSchedule(Value result) {
    for (const StringRef name : {kernel::kAxesAttr, kernel::kScheduleAttr})
      if (const Attribute attribute = op->getAttr(name))
        result.getDefiningOp()->setAttr(name, attribute);
    return result;
  }

  linalg::LinalgOp op;
  SmallVector<AffineMap> maps;
  SmallVector<Value> operands;
};

Value emitSoftmax(ImplicitLocOpBuilder &builder, Value x, unsigned dim) {
  const Shape shape = graph::shapeOf(x.getType());
  const AffineMap all = builder.getMultiDimIdentityMap(shape.size());
  const AffineMap rows = all.dropResult(dim);
  const auto reduce = [&](kernel::Combiner combiner, Value tensor) {
    GenericWriter writer(builder);
    return writer.reduceAfresh(combiner, writer.read(tensor, all), shape, rows);
  };

  const Value greatest = reduce(kernel::Combiner::Max, x);
  GenericWriter raise(builder);
  const Value element = raise.read(x, all);
  const Value shifted = arith::SubFOp::create(raise.body, element, raise.read(greatest, rows));
  const Value weights = raise.map(math::ExpOp::create(raise.body, shifted), shape, all);

  const Value total = reduce(kernel::Combiner::Add, weights);
  GenericWriter divide(builder);
  const Value weight = divide.read(weights, all);
  return divide.map(arith::DivFOp::create(divide.body, weight, divide.read(total, rows)), shape,
                    all);
}

} // namespace

Result<SmallVector<Value>> importStructured(linalg::LinalgOp op, Importing importing) {
  return StructuredImporter(op, importing).run();
}

Result<Value> importSoftmax(linalg::SoftmaxOp op, Importing importing) {
  auto [builder, sizes, values, globals] = importing;
  const Type type = getElementTypeOrSelf(op.getInput());
  if (!isa<FloatType>(type))
    return fail(ErrorKind::Type, "'linalg.softmax' needs floats, not {}", printed(type));
  const Shape shape = values.shapeOf(op.getInput());
  const Shape written = values.shapeOf(op.getOutput());
  if (!sizes.unify(shape, written, op.getLoc()))
    return fail(ErrorKind::Shape, "'linalg.softmax' cannot write {} into {}", sizes.str(shape),
                sizes.str(written));
  const Value wide = emitFloatCast(builder, values.read(op.getInput()),
                                   accumulatorType(kernel::Combiner::Add, type));
  return emitFloatCast(builder, emitSoftmax(builder, wide, op.getDimension()), type);
}

} // namespace tw::frontend
