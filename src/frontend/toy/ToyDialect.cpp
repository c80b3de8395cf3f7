#include "frontend/toy/ToyDialect.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/DialectImplementation.h"
#include "mlir/Interfaces/FunctionImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace tw::toy {
namespace {

ParseResult parseLiteral(OpAsmParser &parser, Attribute &value, Type &type) {
  DenseElementsAttr literal;
  if (parser.parseAttribute(literal))
    return failure();
  value = literal;
  type = literal.getType();
  return success();
}

void printLiteral(OpAsmPrinter &printer, Operation *, Attribute value, Type) { printer << value; }

/// One type for all three, or a function type.
ParseResult parseBinaryTypes(OpAsmParser &parser, Type &lhs, Type &rhs, Type &result) {
  if (parser.parseType(result))
    return failure();
  lhs = rhs = result;
  if (auto all = dyn_cast<FunctionType>(result);
      all && all.getNumInputs() == 2 && all.getNumResults() == 1)
    std::tie(lhs, rhs, result) = std::tuple(all.getInput(0), all.getInput(1), all.getResult(0));
  return success();
}

void printBinaryTypes(OpAsmPrinter &printer, Operation *op, Type lhs, Type rhs, Type result) {
  if (lhs == result && rhs == result)
    printer << result;
  else
    printer.printFunctionalType(op);
}

template <typename Function>
ParseResult parseFunction(OpAsmParser &parser, OperationState &state) {
  auto makeType = [](Builder &builder, ArrayRef<Type> inputs, ArrayRef<Type> results, auto,
                     std::string &) { return builder.getFunctionType(inputs, results); };
  return function_interface_impl::parseFunctionOp(
      parser, state, /*allowVariadic=*/false, Function::getFunctionTypeAttrName(state.name),
      makeType, Function::getArgAttrsAttrName(state.name),
      Function::getResAttrsAttrName(state.name));
}

template <typename Function>
void printFunction(OpAsmPrinter &printer, Function function) {
  function_interface_impl::printFunctionOp(
      printer, function, /*isVariadic=*/false, function.getFunctionTypeAttrName(),
      function.getArgAttrsAttrName(), function.getResAttrsAttrName());
}

/// Tensors may differ in what they know of their shapes; shape inference judges those.
bool agree(TypeRange a, TypeRange b) {
  return llvm::equal(a, b, [](Type x, Type y) {
    return x == y || (isa<TensorType>(x) && isa<TensorType>(y) &&
                      getElementTypeOrSelf(x) == getElementTypeOrSelf(y));
  });
}

bool isLiteralOf(Attribute value, Type type) {
  if (auto record = dyn_cast<StructType>(type))
    return isa<ArrayAttr>(value) &&
           llvm::equal(cast<ArrayAttr>(value), record.getFields(), isLiteralOf);
  auto tensor = dyn_cast<DenseFPElementsAttr>(value);
  return tensor && isa<RankedTensorType>(tensor.getType()) && agree(tensor.getType(), type) &&
         succeeded(verifyCompatibleShape(tensor.getType(), type));
}

LogicalResult verifyLiteral(Operation *op, Attribute value) {
  if (isLiteralOf(value, op->getResult(0).getType()))
    return success();
  return op->emitOpError("has a value that does not fit its type, ") << op->getResult(0).getType();
}

template <typename Call>
LogicalResult verifyCall(Call call, SymbolTableCollection &symbols) {
  Operation *found = symbols.lookupNearestSymbolFrom(call, call.getCalleeAttr());
  if (!isa_and_present<FuncOp, GpuFuncOp>(found))
    return call.emitOpError("calls '") << call.getCallee() << "', which is not a Toy function";
  auto callee = cast<FunctionOpInterface>(found);
  if (agree(call.getInputs().getTypes(), callee.getArgumentTypes()) &&
      agree(call.getResultTypes(), callee.getResultTypes()))
    return success();
  return call.emitOpError("does not fit the type of '")
         << call.getCallee() << "', " << callee.getFunctionType();
}

} // namespace
} // namespace tw::toy

#include "frontend/toy/ToyDialect.cpp.inc"
#define GET_TYPEDEF_CLASSES
#include "frontend/toy/ToyTypes.cpp.inc"
#define GET_OP_CLASSES
#include "frontend/toy/ToyOps.cpp.inc"

namespace tw::toy {

void ToyDialect::initialize() {
  addTypes<StructType>();
  addOperations<
#define GET_OP_LIST
#include "frontend/toy/ToyOps.cpp.inc"
      >();
}

/// A tensor's constant knows its shape, even where it replaces a value that does not.
Operation *ToyDialect::materializeConstant(OpBuilder &builder, Attribute value, Type type,
                                           Location location) {
  if (auto fields = dyn_cast<ArrayAttr>(value))
    return StructConstantOp::create(builder, location, type, fields);
  return ConstantOp::create(builder, location, cast<DenseElementsAttr>(value).getType(), value);
}

LogicalResult StructType::verify(function_ref<InFlightDiagnostic()> emitError,
                                 ArrayRef<Type> fields) {
  if (llvm::all_of(fields, llvm::IsaPred<TensorType, StructType>))
    return success();
  return emitError() << "the fields of a struct are tensors and structs";
}

LogicalResult ConstantOp::verify() { return verifyLiteral(*this, getValue()); }
LogicalResult StructConstantOp::verify() { return verifyLiteral(*this, getValue()); }

LogicalResult StructAccessOp::verify() {
  const ArrayRef<Type> fields = getInput().getType().getFields();
  if (getIndex() >= fields.size())
    return emitOpError("asks for field ") << getIndex() << " of a struct with " << fields.size();
  if (!agree(getType(), fields[getIndex()]))
    return emitOpError("does not have its field's type, ") << fields[getIndex()];
  return success();
}

LogicalResult ReshapeOp::verify() {
  return getType().hasStaticShape() ? success() : emitOpError("needs a result of a fixed shape");
}

LogicalResult ReturnOp::verify() {
  auto function = cast<FunctionOpInterface>((*this)->getParentOp());
  if (agree(getOperandTypes(), function.getResultTypes()))
    return success();
  return emitOpError("does not fit its function's type, ") << function.getFunctionType();
}

LogicalResult GenericCallOp::verifySymbolUses(SymbolTableCollection &symbols) {
  return verifyCall(*this, symbols);
}
LogicalResult LaunchGpuOp::verifySymbolUses(SymbolTableCollection &symbols) {
  return verifyCall(*this, symbols);
}

ParseResult FuncOp::parse(OpAsmParser &parser, OperationState &state) {
  return parseFunction<FuncOp>(parser, state);
}
ParseResult GpuFuncOp::parse(OpAsmParser &parser, OperationState &state) {
  return parseFunction<GpuFuncOp>(parser, state);
}
void FuncOp::print(OpAsmPrinter &printer) { printFunction(printer, *this); }
void GpuFuncOp::print(OpAsmPrinter &printer) { printFunction(printer, *this); }

} // namespace tw::toy
