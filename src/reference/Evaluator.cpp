#include "reference/Evaluator.h"

#include "graph/GraphDialect.h"
#include "graph/Indirect.h"
#include "reference/Movement.h"
#include "reference/Scan.h"
#include "runtime/Binding.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace tw::reference {
namespace {

bool isTensor(Value value) { return isa<RankedTensorType>(value.getType()); }

/// The tensors that the body of `op` takes single elements from.
SmallVector<Value> gatheredBy(Operation *op) {
  SmallVector<Value> sources;
  op->walk([&](tensor::ExtractOp extract) { sources.push_back(extract.getTensor()); });
  return sources;
}

Status checkResults(const Signature &signature, std::span<const ArrayView> results,
                    std::span<const int64_t> symbols) {
  if (results.size() != signature.results.size())
    return fail(ErrorKind::Input, "'{}' has {} result(s), not {}", signature.name,
                signature.results.size(), results.size());
  for (auto [number, parameter, array] : llvm::enumerate(signature.results, results)) {
    const auto shape = llvm::map_to_vector(
        parameter.shape, [&](const SizeExpr &size) { return size.evaluate(symbols); });
    if (array.type != parameter.type || !llvm::equal(shape, array.shape))
      return fail(array.type != parameter.type ? ErrorKind::Type : ErrorKind::Shape,
                  "result {} of '{}' is {} of shape ({}), not {} of shape ({})", number,
                  signature.name, nameOf(parameter.type), fmt::join(shape, ", "),
                  nameOf(array.type), fmt::join(array.shape, ", "));
  }
  return {};
}

} // namespace

Result<Evaluator> Evaluator::bind(const graph::Program &program,
                                  std::span<const ArrayView> arguments,
                                  std::span<const ArrayView> results) {
  Evaluator evaluator;
  evaluator.body = &program.function().front();
  evaluator.arguments = arguments;
  TW_TRY(evaluator.symbols, runtime::bindSymbols(program.signature, arguments));
  TW_CHECK(checkResults(program.signature, results, evaluator.symbols));
  for (auto generic : evaluator.body->getOps<linalg::GenericOp>()) {
    TW_TRY(evaluator.loopNests[generic], LoopNest::of(generic, evaluator.symbols));
  }
  return evaluator;
}

Evaluator::Plan Evaluator::plan(std::span<const Grid> parts, double limit) const {
  Plan plan;
  const auto need = [&](Operation *user, Value tensor, const Grid &part) {
    plan.lastUsers.try_emplace(tensor, user);
    const auto [place, isNew] = plan.needs.try_emplace(tensor, part);
    if (!isNew)
      for (auto [set, more] : llvm::zip_equal(place->second, part))
        set.merge(more);
  };
  for (auto [result, part] : llvm::zip_equal(body->getTerminator()->getOperands(), parts)) {
    need(body->getTerminator(), result, part);
    plan.work += kWorkPerCell * pointCount(part);
  }

  for (Operation &op : llvm::reverse(body->without_terminator())) {
    if (auto refusal = dyn_cast<graph::RefuseOp>(op))
      need(&op, refusal.getCondition(), {});
    if (op.getNumResults() != 1 || !plan.needs.contains(op.getResult(0)))
      continue;
    const Grid part = plan.needs.at(op.getResult(0));
    if (const auto nest = loopNests.find(&op); nest != loopNests.end()) {
      plan.work += nest->second.work(part);
      for (OpOperand &operand : op.getOpOperands())
        need(&op, operand.get(), nest->second.needOf(operand, part));
      for (const Value source : gatheredBy(&op))
        need(&op, source, wholeGrid(shapeAt(source, symbols)));
    } else if (auto scan = dyn_cast<graph::ScanOp>(op)) {
      plan.work += 2 * kWorkPerCell * pointCount(needOfScan(scan, part));
      need(&op, scan.getSource(), needOfScan(scan, part));
    } else if (auto either = dyn_cast<indirect::EitherOp>(op)) {
      need(&op, either.getPortable(), part);
    } else if (const std::optional<Movement> movement = Movement::of(&op, symbols)) {
      plan.work += kWorkPerCell * pointCount(part);
      if (plan.work > limit)
        break;
      for (auto [operand, source] : llvm::zip_equal(op.getOperands(), movement->needsOf(part)))
        need(&op, operand, source);
    }
  }
  return plan;
}

double Evaluator::work(std::span<const Grid> parts, double limit) const {
  return plan(parts, limit).work;
}

Status Evaluator::evaluateScalars(Operation *op, Scalars &scalars) const {
  if (auto size = dyn_cast<graph::SizeOp>(op)) {
    scalars[size] = Integer::exactly(size.getExpr().evaluate(symbols));
    return {};
  }
  const auto cells =
      llvm::map_to_vector(op->getOperands(), [&](Value value) { return scalars.lookup(value); });
  const auto operands = llvm::map_to_vector(cells, [](const Cell &cell) { return &cell; });
  for (const OpResult result : op->getResults()) {
    TW_TRY(const RowOp apply, rowOpFor(result));
    apply(operands.data(), &scalars[result], 1);
  }
  return {};
}

Result<Tensor> Evaluator::evaluateTensor(Operation *op, const Grid &part, const Tensors &tensors,
                                         const Scalars &scalars,
                                         const CheckOptions &options) const {
  const Type element = getElementTypeOrSelf(op->getResult(0));
  const std::optional<ElementType> type = elementTypeOf(element);
  if (!type)
    return cannotEvaluate(op);
  const std::vector<int64_t> shape = shapeAt(op->getResult(0), symbols);

  if (isa<linalg::GenericOp>(op)) {
    TW_TRY(std::vector<Cell> cells, loopNests.at(op).evaluate(part, tensors, scalars, options));
    return Tensor(part, std::move(cells));
  }
  if (const std::optional<Movement> movement = Movement::of(op, symbols))
    return Tensor(part, movement->evaluate(part, tensors));
  if (auto scan = dyn_cast<graph::ScanOp>(op))
    return evaluateScan(scan, part, tensors.at(scan.getSource()), options);
  if (auto either = dyn_cast<indirect::EitherOp>(op))
    return tensors.at(either.getPortable());
  if (auto constant = dyn_cast<arith::ConstantOp>(op))
    return Tensor(shape, graph::bytesOfConstant(cast<ElementsAttr>(constant.getValue())), *type);
  if (isa<linalg::FillOp>(op) && op->getOperand(0).getType() == element) {
    const Cell cell = scalars.lookup(op->getOperand(0));
    return Tensor::repeating(shape,
                             isFloat(*type) ? Cell(cell.real.maybeRounded(formatOf(*type))) : cell);
  }
  if (isa<tensor::EmptyOp>(op))
    return Tensor::repeating(shape, isFloat(*type) ? Cell(Real::anything(0))
                                                   : Cell(Integer::anything(0, bitsOf(element))));
  return cannotEvaluate(op);
}

Result<std::vector<std::vector<Cell>>> Evaluator::evaluate(std::span<const Grid> parts,
                                                           const CheckOptions &options) const {
  const Plan plan = this->plan(parts, kInfinity);
  Tensors tensors;
  Scalars scalars;
  // A loop nest reads a scalar operand as it reads a tensor.
  const auto offerAsTensor = [&](Value scalar) {
    if (plan.needs.contains(scalar))
      tensors[scalar] = Tensor::repeating({}, scalars.lookup(scalar));
  };
  for (auto [argument, array] : llvm::zip_equal(body->getArguments(), arguments)) {
    tensors[argument] = Tensor(array);
    if (!isTensor(argument))
      scalars[argument] = tensors[argument][0];
  }

  for (Operation &op : body->without_terminator()) {
    if (auto refusal = dyn_cast<graph::RefuseOp>(op)) {
      if (tensors.at(refusal.getCondition()).at({}).integer.value != 0)
        return fail(ErrorKind::Index, "{}", refusal.getMessage().str());
    } else if (llvm::none_of(op.getResults(), isTensor)) {
      TW_CHECK(evaluateScalars(&op, scalars));
      llvm::for_each(op.getResults(), offerAsTensor);
    } else if (const auto part = plan.needs.find(op.getResult(0)); part != plan.needs.end()) {
      TW_TRY(Tensor tensor, evaluateTensor(&op, part->second, tensors, scalars, options));
      tensors[op.getResult(0)] = std::move(tensor);
      SmallVector<Value> used = gatheredBy(&op);
      llvm::append_range(used, op.getOperands());
      for (const Value operand : used)
        if (plan.lastUsers.lookup(operand) == &op)
          tensors.erase(operand);
    }
  }

  std::vector<std::vector<Cell>> results;
  for (auto [value, part] : llvm::zip_equal(body->getTerminator()->getOperands(), parts))
    results.push_back(tensors.at(value).read(part));
  return results;
}

} // namespace tw::reference
