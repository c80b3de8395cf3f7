#include "frontend/toy/Lowering.h"

#include "frontend/Calls.h"
#include "frontend/linalg/GraphOps.h"
#include "graph/Builder.h"
#include "graph/Diagnostics.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace tw::toy {
namespace {

class Lowering {
public:
  Lowering(FuncOp function, std::optional<ElementType> numberType,
           std::shared_ptr<MLIRContext> context)
      : function(function), numberType(numberType),
        builder(function.getName().str(), std::move(context)) {}

  Status walk() {
    for (Operation &op : function.front().without_terminator()) {
      builder.setLocation(sourceLocationOf(op.getLoc()));
      if (Status status = lower(&op); !status)
        return frontend::placeAt(std::move(status.error()), op.getLoc());
    }
    return {};
  }

  Result<graph::Program> finish() && {
    TW_TRY(graph::Program program, std::move(builder).finish());
    program.signature.printsAsToy = true;
    return program;
  }

private:
  Status lower(Operation *op) {
    if (auto print = dyn_cast<PrintOp>(op))
      return builder.result(tensors.at(print.getInput()));
    const Attribute literal = literalOf(op);
    if (auto fields = dyn_cast_if_present<ArrayAttr>(literal)) {
      structs[op->getResult(0)] = fields;
      return {};
    }
    TW_TRY(const graph::Value value,
           literal ? lowerLiteral(cast<DenseElementsAttr>(literal)) : lowerTensorOp(op));
    return define(op->getResult(0), value);
  }

  /// Structs come only from literals, so each field is one too.
  Attribute literalOf(Operation *op) const {
    if (auto access = dyn_cast<StructAccessOp>(op))
      return structs.at(access.getInput())[access.getIndex()];
    return isa<ConstantOp, StructConstantOp>(op) ? op->getAttr("value") : nullptr;
  }

  Status define(Value result, graph::Value value) {
    const Type inferred = graph::tensorType(value.shape(), getElementTypeOrSelf(result));
    if (failed(verifyCompatibleShape(inferred, result.getType())))
      return fail(ErrorKind::Shape, "a value of shape {} cannot have the type {}",
                  formatShape(value.shape()), printed(result.getType()));
    result.setType(inferred);
    tensors[result] = value;
    return {};
  }

  /// Even a literal of equal numbers is data, so that no arithmetic on it is folded.
  Result<graph::Value> lowerLiteral(DenseElementsAttr literal) {
    TW_TRY(const ElementType own, frontend::elementTypeOf(literal.getElementType()));
    const Shape shape = graph::shapeOf(literal.getType());
    std::vector<double> numbers;
    for (const APFloat &number : literal.getValues<APFloat>()) {
      numbers.push_back(number.convertToDouble());
      if (literal.isSplat())
        break;
    }
    TW_TRY(const graph::Value data, builder.constant(numbers, numbers.size() == 1 ? Shape() : shape,
                                                     numberType.value_or(own)));
    return builder.broadcastTo(data, shape);
  }

  Result<graph::Value> lowerTensorOp(Operation *op) {
    auto input = [&](unsigned index) { return tensors.at(op->getOperand(index)); };
    return llvm::TypeSwitch<Operation *, Result<graph::Value>>(op)
        .Case([&](AddOp) { return lowerElementwise("add", input(0), input(1)); })
        .Case([&](MulOp) { return lowerElementwise("multiply", input(0), input(1)); })
        .Case([&](MatmulOp) { return lowerMatmul(input(0), input(1)); })
        .Case([&](CastOp) { return input(0); })
        .Case([&](TransposeOp) {
          return builder.permute(input(0),
                                 llvm::to_vector(llvm::reverse(llvm::seq(input(0).rank()))));
        })
        .Case([&](ReshapeOp reshape) {
          const Shape shape = graph::shapeOf(reshape.getType());
          return input(0).rank() == 0 ? builder.broadcastTo(input(0), shape)
                                      : builder.reshape(input(0), shape);
        })
        .Default([&](Operation *) { return frontend::unsupported(op); });
  }

  Result<graph::Value> lowerElementwise(std::string_view name, graph::Value a, graph::Value b) {
    if (a.shape() != b.shape())
      return fail(ErrorKind::Shape, "cannot {} tensors of shapes {} and {}", name,
                  formatShape(a.shape()), formatShape(b.shape()))
          .note("Toy does not broadcast: the shapes have to be equal");
    return builder.elementwise(name, {a, b});
  }

  Result<graph::Value> lowerMatmul(graph::Value a, graph::Value b) {
    if (a.rank() != 2 || b.rank() != 2)
      return fail(ErrorKind::Shape, "matmul takes two matrices, but the shapes are {} and {}",
                  formatShape(a.shape()), formatShape(b.shape()));
    return builder.matmul(a, b);
  }

  FuncOp function;
  std::optional<ElementType> numberType;
  graph::Builder builder;
  DenseMap<Value, graph::Value> tensors;
  DenseMap<Value, ArrayAttr> structs;
};

} // namespace

Status inferShapes(FuncOp function) {
  const std::shared_ptr<MLIRContext> borrowed(std::shared_ptr<void>(), function.getContext());
  return Lowering(function, std::nullopt, borrowed).walk();
}

Result<graph::Program> lowerToGraph(FuncOp function, std::optional<ElementType> numberType,
                                    std::shared_ptr<MLIRContext> context) {
  Lowering lowering(function, numberType, std::move(context));
  TW_CHECK(lowering.walk());
  return std::move(lowering).finish();
}

} // namespace tw::toy
