#include "backend/simt/MathFunctions.h"

#include "backend/math/VectorMath.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;

namespace tw::simt {
namespace {

Result<LLVM::LLVMFuncOp> defineFunction(ModuleOp module, Operation *op, size_t number) {
  auto builder = ImplicitLocOpBuilder::atBlockEnd(op->getLoc(), module.getBody());
  auto function = LLVM::LLVMFuncOp::create(
      builder, fmt::format("tw${}.{}", op->getName().getStringRef().str(), number),
      LLVM::LLVMFunctionType::get(op->getResult(0).getType(),
                                  llvm::to_vector(op->getOperandTypes())),
      LLVM::Linkage::Internal);
  builder.setInsertionPointToStart(function.addEntryBlock(builder));
  Operation *copy = builder.insert(op->clone());
  copy->setOperands(function.getArguments());
  LLVM::ReturnOp::create(builder, copy->getResults());
  TW_CHECK(expandMath(function));
  const bool branches =
      llvm::any_of(function.front(), [](Operation &step) { return step.getNumRegions() > 0; });
  function.setNoInline(branches);
  function.setAlwaysInline(!branches);
  return function;
}

} // namespace

Status defineMathFunctions(ModuleOp module) {
  SmallVector<Operation *> ops;
  module.walk([&](Operation *op) {
    if (isa<math::MathDialect>(op->getDialect()) || isa<arith::RemFOp>(op))
      ops.push_back(op);
  });
  DenseMap<std::tuple<OperationName, Type, Attribute>, LLVM::LLVMFuncOp> functions;
  for (Operation *op : ops) {
    OpBuilder builder(op);
    const Type type = builder.getFunctionType(op->getOperandTypes(), op->getResultTypes());
    LLVM::LLVMFuncOp &function = functions[{op->getName(), type, op->getAttrDictionary()}];
    if (!function) {
      TW_TRY(function, defineFunction(module, op, functions.size()));
    }
    op->replaceAllUsesWith(
        LLVM::CallOp::create(builder, op->getLoc(), function, op->getOperands()));
    op->erase();
  }
  return expandMath(module); // the casts
}

} // namespace tw::simt
