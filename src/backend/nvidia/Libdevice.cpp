#include "backend/nvidia/Libdevice.h"

#include "backend/Llvm.h"
#include "backend/math/VectorMath.h"
#include "backend/nvidia/Toolkit.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"
#include "llvm/IRReader/IRReader.h"
#include "llvm/Support/SourceMgr.h"

using namespace mlir;

namespace tw::nvidia {
namespace {

constexpr llvm::StringLiteral kPrefix = "__nv_";
/// All inlined copies of one function may have this many instructions together.
constexpr size_t kMostInlinedInstructions = 6000;
/// One this short is inlined however often it is used. A call is no shorter.
constexpr size_t kShortFunction = 16;

/// The name that the op's function has in C, or nothing if it needs no library.
StringRef functionFor(Operation *op) {
  if (isa<arith::RemFOp>(op))
    return "fmod";
  if (isa<math::PowFOp>(op))
    return "pow";
  if (isa<math::ErfOp>(op)) // in f32 ours is shorter, and has no branch
    return op->getResult(0).getType().isF32() ? "" : "erf";
  if (isa<math::AcosOp, math::AcoshOp, math::AsinOp, math::AsinhOp, math::AtanOp, math::Atan2Op,
          math::AtanhOp, math::CbrtOp, math::CosOp, math::CoshOp, math::ErfcOp, math::ExpOp,
          math::Exp2Op, math::ExpM1Op, math::LogOp, math::Log10Op, math::Log1pOp, math::Log2Op,
          math::RsqrtOp, math::SinOp, math::SinhOp, math::TanOp, math::TanhOp>(op))
    return op->getName().stripDialect();
  return {};
}

bool isFromLibdevice(const llvm::Function &function) {
  return function.getName().starts_with(kPrefix);
}

void replaceByCall(Operation *op, StringRef nameInC, SymbolTable &symbols) {
  const Type type = op->getResult(0).getType();
  const std::string name = (kPrefix + nameInC + (type.isF32() ? "f" : "")).str();
  OpBuilder builder(op->getContext());
  auto function = symbols.lookup<LLVM::LLVMFuncOp>(name);
  if (!function) {
    function = LLVM::LLVMFuncOp::create(
        builder, op->getLoc(), name,
        LLVM::LLVMFunctionType::get(type, llvm::to_vector(op->getOperandTypes())));
    symbols.insert(function);
  }
  builder.setInsertionPoint(op);
  op->replaceAllUsesWith(LLVM::CallOp::create(builder, op->getLoc(), function, op->getOperands()));
  op->erase();
}

/// GELU is often written with erf(x / sqrt 2), and an exact division is a branch around a call.
/// erf never magnifies the error of its operand.
void multiplyByReciprocal(math::ErfOp erf) {
  auto division = erf.getOperand().getDefiningOp<arith::DivFOp>();
  APFloat divisor(0.0);
  if (!division || !matchPattern(division.getRhs(), m_ConstantFloat(&divisor)))
    return;
  const APFloat reciprocal = APFloat(divisor.getSemantics(), 1) / divisor;
  if (!reciprocal.isNormal())
    return;
  ImplicitLocOpBuilder builder(division.getLoc(), division);
  const Value factor =
      arith::ConstantOp::create(builder, builder.getFloatAttr(erf.getType(), reciprocal));
  erf.setOperand(arith::MulFOp::create(builder, division.getLhs(), factor));
}

} // namespace

Status lowerMath(ModuleOp module) {
  module.walk(multiplyByReciprocal);
  SmallVector<Operation *> ops;
  module.walk([&](Operation *op) {
    if (isa<math::MathDialect>(op->getDialect()) || isa<arith::RemFOp>(op))
      ops.push_back(op);
  });
  SymbolTable symbols(module);
  for (Operation *op : ops) {
    if (const StringRef name = functionFor(op); !name.empty())
      replaceByCall(op, name, symbols);
    else
      TW_CHECK(expandMath(op));
  }
  return {};
}

Status linkLibdevice(llvm::Module &module, llvm::TargetMachine &machine) {
  if (llvm::none_of(module, isFromLibdevice))
    return {};
  TW_TRY(const std::filesystem::path path, findTool(Tool::Libdevice));
  llvm::SMDiagnostic problem;
  std::unique_ptr<llvm::Module> library =
      llvm::getLazyIRFileModule(path.native(), problem, module.getContext());
  if (!library)
    return fail(ErrorKind::Device, "cannot read {}: {}", path.string(), problem.getMessage().str());
  TW_CHECK(linkLibrary(module, std::move(library)));

  // Each function has branches for flushing denormals and for old chips. Drop them, then measure.
  TW_CHECK(optimize(module, machine, "nvvm-reflect,function(simplifycfg)"));
  for (llvm::Function &function : llvm::make_filter_range(module, isFromLibdevice)) {
    const size_t length = function.getInstructionCount();
    const bool isInlined =
        length <= kShortFunction || length * function.getNumUses() <= kMostInlinedInstructions;
    function.removeFnAttr(isInlined ? llvm::Attribute::NoInline : llvm::Attribute::AlwaysInline);
    function.addFnAttr(isInlined ? llvm::Attribute::AlwaysInline : llvm::Attribute::NoInline);
  }
  return optimize(module, machine, "always-inline,globaldce");
}

} // namespace tw::nvidia
