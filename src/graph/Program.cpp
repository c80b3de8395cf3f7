#include "graph/Program.h"

#include "graph/Diagnostics.h"
#include "graph/Indirect.h"
#include "graph/KernelDialect.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/BuiltinOps.h"

using namespace mlir;

namespace tw::graph {

std::shared_ptr<MLIRContext> createContext() {
  auto context = std::make_shared<MLIRContext>(MLIRContext::Threading::DISABLED);
  context->printOpOnDiagnostic(false);
  context->loadDialect<GraphDialect, indirect::IndirectDialect, kernel::KernelDialect,
                       arith::ArithDialect, func::FuncDialect, linalg::LinalgDialect,
                       math::MathDialect, tensor::TensorDialect>();
  return context;
}

struct Program::Owner {
  std::shared_ptr<MLIRContext> context;
  OwningOpRef<ModuleOp> module;
};

Program::Program(std::shared_ptr<MLIRContext> context, ModuleOp module, Signature signature)
    : signature(std::move(signature)), owner(std::make_unique<Owner>(std::move(context), module)) {}
Program::Program(Program &&) noexcept = default;
Program &Program::operator=(Program &&) noexcept = default;
Program::~Program() = default;

Program Program::clone() const { return {owner->context, module().clone(), signature}; }
ModuleOp Program::module() const { return *owner->module; }
func::FuncOp Program::function() const { return *module().getOps<func::FuncOp>().begin(); }
std::string Program::str() const { return printed(module()); }

} // namespace tw::graph
