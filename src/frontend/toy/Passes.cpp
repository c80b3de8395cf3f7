#include "frontend/toy/Passes.h"

#include "frontend/Calls.h"
#include "frontend/linalg/GraphOps.h"
#include "frontend/toy/Lowering.h"
#include "graph/Diagnostics.h"
#include "graph/GraphDialect.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/IR/Dominance.h"
#include "mlir/Pass/Pass.h"
#include "mlir/Transforms/CSE.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

using namespace mlir;

namespace tw::toy {
namespace {

Result<FuncOp> findEntry(ModuleOp module, std::string_view name) {
  auto function = module.lookupSymbol<FuncOp>(name);
  if (!function)
    return fail(ErrorKind::Input, "there is no function '{}' to start from", name)
        .at(sourceLocationOf(module.getLoc()));
  if (function.getNumArguments() > 0 || function.getNumResults() > 0)
    return fail(ErrorKind::Input,
                "the program starts at '{}', which can neither take nor return values", name)
        .at(sourceLocationOf(function.getLoc()));
  return function;
}

Status checkOnlyToy(ModuleOp module) {
  for (Operation &function : module.getOps()) {
    if (!isa<FuncOp, GpuFuncOp>(function))
      return frontend::unsupported(&function).note(
          "a Toy file holds toy.func and toy.gpu_func ops");
    for (Operation &op : function.getRegion(0).front())
      if (!isa_and_present<ToyDialect>(op.getDialect()))
        return frontend::unsupported(&op).note("a Toy function holds only the Toy dialect's ops");
  }
  return {};
}

/// Applies the folds of Folds.cpp, and removes what is repeated or never printed.
void simplify(FuncOp function) {
  (void)applyPatternsGreedily(
      function, {}, GreedyRewriteConfig().setUseTopDownTraversal().enableConstantCSE(false));
  IRRewriter rewriter(function.getContext());
  DominanceInfo dominance;
  eliminateCommonSubExpressions(rewriter, dominance, function);
}

struct SpecializePass : PassWrapper<SpecializePass, OperationPass<ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(SpecializePass)

  StringRef getArgument() const override { return "toy-specialize"; }
  StringRef getDescription() const override {
    return "Inline all calls of main, infer its shapes and simplify it";
  }
  void getDependentDialects(DialectRegistry &registry) const override {
    registry.insert<graph::GraphDialect, func::FuncDialect, linalg::LinalgDialect>();
  }
  void runOnOperation() override {
    const Result<FuncOp> entry = specialize(getOperation());
    if (entry)
      return;
    const SourceLocation &place = entry.error().location;
    emitError(FileLineColLoc::get(&getContext(), place.file, place.line, place.column),
              entry.error().message);
    signalPassFailure();
  }
};

} // namespace

Result<FuncOp> specialize(ModuleOp module, std::string_view entry) {
  TW_CHECK(checkOnlyToy(module));
  TW_TRY(FuncOp function, findEntry(module, entry.empty() ? "main" : entry));
  TW_CHECK(frontend::inlineCalls(
      function, [](OpBuilder &builder, Location location, Type type, Value value) -> Value {
        return CastOp::create(builder, location, type, value);
      }));
  for (Operation &other : llvm::make_early_inc_range(module.getOps()))
    if (&other != function)
      other.erase();
  TW_CHECK(inferShapes(function));
  simplify(function);
  return function;
}

void registerPasses(DialectRegistry &registry) {
  registry.insert<ToyDialect>();
  PassRegistration<SpecializePass>();
}

} // namespace tw::toy
