#include "graph/fusion/Host.h"

#include "graph/fusion/Outlining.h"
#include "graph/fusion/ScalarOps.h"

using namespace mlir;

namespace tw::graph {
namespace {

Type bufferTypeOf(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  return tensor ? MemRefType::get({ShapedType::kDynamic}, storageTypeOf(tensor.getElementType()))
                : type;
}

} // namespace

Host::Host(const Program &program, const Placements &placements, ModuleOp module)
    : placements(placements), builder(program.function().getLoc(), module.getContext()),
      argumentCount(program.function().getNumArguments()) {
  const FunctionType type = program.function().getFunctionType();
  auto types = llvm::map_to_vector(llvm::concat<const Type>(type.getInputs(), type.getResults()),
                                   bufferTypeOf);
  builder.setInsertionPointToEnd(module.getBody());
  function = func::FuncOp::create(builder, kHostFunction, builder.getFunctionType(types, {}));
  builder.setInsertionPointToEnd(function.addEntryBlock());
  builder.setInsertionPoint(func::ReturnOp::create(builder));
}

Value Host::bufferOf(const Placement &placement) {
  using enum Placement::Kind;
  if (placement.kind == Argument || placement.kind == Result)
    return argument(placement.index + (placement.kind == Result ? argumentCount : 0));
  Value &buffer = buffers[{placement.kind, placement.index}];
  if (buffer)
    return buffer;
  if (placement.kind == Fault)
    return buffer = kernel::FaultOp::create(
               builder, MemRefType::get({ShapedType::kDynamic}, builder.getI32Type()),
               placements.faults[placement.index]);
  if (placement.kind == Constant) {
    const ElementsAttr data = placements.constants[placement.index];
    return buffer = kernel::ConstantOp::create(builder, bufferTypeOf(data.getType()), data);
  }
  return buffer = temporary(placements.temporaries[placement.index]);
}

Value Host::temporary(RankedTensorType type) {
  return kernel::TemporaryOp::create(builder, bufferTypeOf(type),
                                     SizesAttr::get(type.getContext(), shapeOf(type)));
}

void Host::call(func::FuncOp kernel, ValueRange operands) {
  BitVector unused;
  SmallVector<Value> passed;
  for (auto [parameter, operand] : llvm::zip_equal(kernel.getArguments(), operands)) {
    unused.push_back(parameter.use_empty());
    if (!parameter.use_empty())
      passed.push_back(operand);
  }
  (void)kernel.eraseArguments(unused);
  func::CallOp::create(builder, kernel.getLoc(), kernel, passed);
}

} // namespace tw::graph
