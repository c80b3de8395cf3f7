#include "backend/handwritten/Lowering.h"

#include "backend/math/VectorMath.h"
#include "graph/Diagnostics.h"

#include "mlir/Conversion/AffineToStandard/AffineToStandard.h"
#include "mlir/Conversion/ArithToLLVM/ArithToLLVM.h"
#include "mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h"
#include "mlir/Conversion/FuncToLLVM/ConvertFuncToLLVM.h"
#include "mlir/Conversion/IndexToLLVM/IndexToLLVM.h"
#include "mlir/Conversion/MathToLLVM/MathToLLVM.h"
#include "mlir/Conversion/MemRefToLLVM/MemRefToLLVM.h"
#include "mlir/Conversion/UBToLLVM/UBToLLVM.h"
#include "mlir/Conversion/VectorToLLVM/ConvertVectorToLLVM.h"
#include "mlir/Conversion/VectorToSCF/VectorToSCF.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/GPU/Transforms/Passes.h"
#include "mlir/Dialect/Linalg/Passes.h"
#include "mlir/Dialect/Math/Transforms/Passes.h"
#include "mlir/Dialect/MemRef/Transforms/Passes.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/Dialect/Vector/Transforms/LoweringPatterns.h"
#include "mlir/Dialect/Vector/Transforms/VectorRewritePatterns.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

using namespace mlir;

namespace tw::handwritten {
namespace {

template <typename Predicate>
Operation *findOp(Operation *root, Predicate holds) {
  Operation *found = nullptr;
  root->walk<WalkOrder::PreOrder>([&](Operation *op) {
    found = op != root && holds(op) ? op : nullptr;
    return found ? WalkResult::interrupt() : WalkResult::advance();
  });
  return found;
}

bool usesDialect(Operation *root, StringRef dialect) {
  return findOp(root,
                [&](Operation *op) { return op->getName().getDialectNamespace() == dialect; });
}

Operation *findUnlowered(Operation *root, StringRef vendor, bool countsCasts) {
  return findOp(root, [&](Operation *op) {
    const StringRef dialect = op->getName().getDialectNamespace();
    return dialect != "llvm" && dialect != vendor &&
           (countsCasts || !isa<UnrealizedConversionCastOp>(op));
  });
}

void registerConversions(MLIRContext *context) {
  DialectRegistry registry;
  arith::registerConvertArithToLLVMInterface(registry);
  cf::registerConvertControlFlowToLLVMInterface(registry);
  index::registerConvertIndexToLLVMInterface(registry);
  registerConvertFuncToLLVMInterface(registry);
  registerConvertMathToLLVMInterface(registry);
  registerConvertMemRefToLLVMInterface(registry);
  ub::registerConvertUBToLLVMInterface(registry);
  vector::registerConvertVectorToLLVMInterface(registry);
  context->appendDialectRegistry(registry);
  context
      ->loadDialect<arith::ArithDialect, cf::ControlFlowDialect, LLVM::LLVMDialect,
                    memref::MemRefDialect, scf::SCFDialect, ub::UBDialect, vector::VectorDialect>();
}

/// Leaves one-dimensional vectors in memory accesses and reductions, and scalars in prints.
void lowerVectors(Operation *root) {
  using namespace vector;
  RewritePatternSet patterns(root->getContext());
  populateVectorToVectorCanonicalizationPatterns(patterns);
  populateVectorMaskLoweringPatternsForSideEffectingOps(patterns);
  populateVectorTransferPermutationMapLoweringPatterns(patterns);
  populateVectorToSCFConversionPatterns(patterns, VectorTransferToSCFOptions().enableFullUnroll());
  populateVectorTransferLoweringPatterns(patterns, /*maxTransferRank=*/1);
  populateVectorMultiReductionLoweringPatterns(patterns,
                                               VectorMultiReductionLowering::InnerReduction);
  populateVectorContractLoweringPatterns(patterns, VectorContractLowering::Dot);
  populateVectorTransposeLoweringPatterns(patterns, VectorTransposeLowering::EltWise);
  populateVectorBitCastLoweringPatterns(patterns);
  populateVectorBroadcastLoweringPatterns(patterns);
  populateVectorGatherLoweringPatterns(patterns);
  populateVectorInsertExtractStridedSliceTransforms(patterns);
  populateVectorInterleaveLoweringPatterns(patterns);
  populateVectorMaskMaterializationPatterns(patterns, /*force32BitVectorIndices=*/false);
  populateVectorMaskOpLoweringPatterns(patterns);
  populateVectorRankReducingFMAPattern(patterns);
  populateVectorScanLoweringPatterns(patterns);
  populateVectorShapeCastLoweringPatterns(patterns);
  populateVectorStepLoweringPatterns(patterns);
  populateVectorFromElementsUnrollPatterns(patterns);
  populateVectorToElementsUnrollPatterns(patterns);
  std::ignore = applyPatternsGreedily(root, std::move(patterns));
}

/// Prints what MLIR's runner library would.
void printOnDevice(vector::PrintOp print) {
  constexpr std::array<StringLiteral, 5> kPunctuation{"", "\n", ", ", "( ", " )"};
  ImplicitLocOpBuilder builder(print.getLoc(), print);
  std::string format;
  SmallVector<Value> values;
  if (Value value = print.getSource()) {
    const Type type = value.getType();
    if (!type.isIntOrIndexOrFloat())
      return;
    const Type i64 = builder.getI64Type();
    if (type.isIndex())
      value = arith::IndexCastOp::create(builder, i64, value);
    else if (type.isInteger(1))
      value = arith::ExtUIOp::create(builder, i64, value);
    else if (type.isSignlessInteger() && type.getIntOrFloatBitWidth() < 64)
      value = arith::ExtSIOp::create(builder, i64, value);
    else if (type.isFloat() && type.getIntOrFloatBitWidth() < 32)
      value = arith::ExtFOp::create(builder, builder.getF32Type(), value);
    format = type.isFloat() ? "%g" : type.isIndex() ? "%lu" : "%ld";
    values.push_back(value);
  }
  if (const std::optional<StringRef> text = print.getStringLiteral())
    format = llvm::join(llvm::split(*text, '%'), "%%");
  else
    format += kPunctuation[static_cast<size_t>(print.getPunctuation())];
  gpu::PrintfOp::create(builder, format, values);
  print.erase();
}

} // namespace

LogicalResult runPass(Operation *root, std::unique_ptr<Pass> pass) {
  PassManager passes(root->getName());
  passes.enableVerifier(false);
  passes.addPass(std::move(pass));
  return passes.run(root);
}

LogicalResult lowerStructuredOps(Operation *root) {
  if (usesDialect(root, "linalg") && failed(runPass(root, createConvertLinalgToLoopsPass())))
    return failure();
  if (failed(runPass(root, memref::createExpandStridedMetadataPass())))
    return failure();
  return usesDialect(root, "affine") ? runPass(root, createLowerAffinePass()) : success();
}

bool isLowered(gpu::GPUModuleOp module, const frontend::TargetSettings &settings) {
  return findUnlowered(module, settings.vendor->dialect, /*countsCasts=*/true) == nullptr;
}

LogicalResult checkLowered(gpu::GPUModuleOp module, const frontend::TargetSettings &settings) {
  SmallVector<UnrealizedConversionCastOp> casts;
  module.walk([&](UnrealizedConversionCastOp cast) { casts.push_back(cast); });
  reconcileUnrealizedCasts(casts);
  // A cast is left wherever another op is, and that one is the cause.
  for (const bool countsCasts : {false, true})
    if (Operation *op = findUnlowered(module, settings.vendor->dialect, countsCasts))
      return emitError(op->getLoc())
             << "'" << op->getName() << "' cannot be lowered for " << settings.chip
             << ": the vendor lacks this op, or lacks it for these types";
  return verify(module);
}

LogicalResult checkIdentifiers(gpu::GPUModuleOp module, StringRef language) {
  const auto fits = [](char at) { return llvm::isAlnum(at) || at == '_' || at == '$'; };
  for (FunctionOpInterface function : module.getOps<FunctionOpInterface>()) {
    const StringRef name = function.getName();
    auto lowered = dyn_cast<LLVM::LLVMFuncOp>(*function);
    if (function.isExternal() ||
        (!name.empty() && !llvm::isDigit(name[0]) && llvm::all_of(name, fits)) ||
        (lowered && llvm::is_contained({LLVM::Linkage::Internal, LLVM::Linkage::Private},
                                       lowered.getLinkage())))
      continue;
    return emitError(function.getLoc())
           << language << " cannot name a function '" << name
           << "': use letters, digits, _ and $, and do not start with a digit";
  }
  return success();
}

LogicalResult simplifyForLlvm(gpu::GPUModuleOp module, int lanes) {
  registerConversions(module.getContext());
  if (usesDialect(module, "vector")) {
    module.getContext()->loadDialect<affine::AffineDialect>();
    lowerVectors(module);
    module.walk(printOnDevice);
  }
  if (failed(lowerStructuredOps(module)))
    return failure();
  RewritePatternSet patterns(module.getContext());
  arith::populateCeilFloorDivExpandOpsPatterns(patterns);
  populateGpuBreakDownSubgroupReducePatterns(patterns, /*maxShuffleBitwidth=*/32, /*benefit=*/2);
  populateGpuLowerSubgroupReduceToShufflePatterns(patterns, lanes);
  populateGpuLowerClusteredSubgroupReduceToShufflePatterns(patterns, lanes);
  std::ignore = applyPatternsGreedily(module, std::move(patterns));
  return success();
}

LogicalResult inlineMath(gpu::GPUModuleOp module) {
  module.getContext()->loadDialect<math::MathDialect>();
  if (failed(runPass(module, math::createMathExtendToSupportedTypes())))
    return failure();
  if (const Status status = expandMath(module); !status) {
    const SourceLocation &at = status.error().location;
    return emitError(FileLineColLoc::get(module.getContext(), at.file, at.line, at.column),
                     status.error().message);
  }
  return runPass(module, createConvertMathToLLVMPass());
}

} // namespace tw::handwritten
