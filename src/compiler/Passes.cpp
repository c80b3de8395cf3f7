#include "compiler/Passes.h"

#include "compiler/TileStage.h"
#include "frontend/linalg/Import.h"
#include "graph/Diagnostics.h"
#include "graph/Indirect.h"
#include "graph/fusion/Outlining.h"
#include "graph/rewrite/Rewrites.h"
#include "runtime/Device.h"
#include "support/Text.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Pass/Pass.h"

using namespace mlir;

namespace tw {
namespace {

/// A pass on modules that reports its faults as errors of ours.
template <typename Self>
class StagePass : public PassWrapper<Self, OperationPass<ModuleOp>> {
  friend Self;
  StagePass() = default;

  void getDependentDialects(DialectRegistry &registry) const override {
    registry.insert<tile::TileDialect, linalg::LinalgDialect>();
  }

  void runOnOperation() override {
    ModuleOp module = this->getOperation();
    const Status status = static_cast<Self *>(this)->run(module);
    if (status)
      return;
    const Error &error = status.error();
    const SourceLocation &at = error.location;
    InFlightDiagnostic report = emitError(
        at.file.empty() ? module.getLoc()
                        : FileLineColLoc::get(module.getContext(), at.file, at.line, at.column),
        error.message);
    for (const std::string &note : error.notes)
      report.attachNote() << note;
    this->signalPassFailure();
  }
};

struct OutlinePass : StagePass<OutlinePass> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(OutlinePass)
  StringRef getArgument() const override { return "tw-outline"; }
  StringRef getDescription() const override { return "Fuse a linalg function into kernels"; }

  static Status run(ModuleOp module) {
    const std::shared_ptr<MLIRContext> borrowed(module.getContext(), [](MLIRContext *) {});
    TW_TRY(const auto programs, frontend::importLinalg(module, "", borrowed));
    if (programs.size() != 1)
      return fail(ErrorKind::Input, "this pass takes one public function, not {}", programs.size());
    graph::rewriteGraph(programs.front().function());
    TW_TRY(OwningOpRef<ModuleOp> outlined, graph::outlineKernels(programs.front(), /*cores=*/1));
    module.getBodyRegion().takeBody(outlined->getBodyRegion());
    return {};
  }
};

struct TilePass : StagePass<TilePass> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(TilePass)
  TilePass() = default;
  TilePass(const TilePass &other) : StagePass(other) {}
  StringRef getArgument() const override { return "tw-tile"; }
  StringRef getDescription() const override { return "Turn kernels into tile IR"; }

  Status run(ModuleOp module) const {
    TW_TRY(const Target target, runtime::resolveTarget(targetName.getValue()));
    TW_TRY(const auto backend, createBackend(target, {.threads = threads}));
    ScheduleSet schedules;
    if (!scheduleFile.empty()) {
      TW_TRY(const std::string json, readTextFile(scheduleFile.getValue()));
      TW_TRY(schedules, parseSchedules(json, scheduleFile));
    }
    for (const func::FuncOp function : module.getOps<func::FuncOp>())
      if (function->hasAttr(kernel::kAxesAttr))
        TW_CHECK(captureDiagnostics(module.getContext(), ErrorKind::Input,
                                    [&] { return kernel::verifyKernel(function); }));
    TW_TRY(TileStage tiled, tileKernels(module, *backend, schedules));
    module.getBodyRegion().takeBody(tiled.module->getBodyRegion());
    return {};
  }

  Option<std::string> targetName{*this, "target", llvm::cl::init("cpu")};
  Option<std::string> scheduleFile{*this, "schedule"};
  Option<int> threads{*this, "threads", llvm::cl::init(1)};
};

struct AssignProgramsPass : StagePass<AssignProgramsPass> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(AssignProgramsPass)
  StringRef getArgument() const override { return "tw-assign-programs"; }
  StringRef getDescription() const override { return "Give each parallel iteration to a program"; }

  static Status run(ModuleOp module) {
    for (func::FuncOp function : module.getOps<func::FuncOp>())
      if (!function.isExternal())
        function->setAttr("tile.programs", graph::SizesAttr::get(module.getContext(),
                                                                 {tile::assignPrograms(function)}));
    return {};
  }
};

} // namespace

void registerPasses(DialectRegistry &registry) {
  registry.insert<graph::GraphDialect, indirect::IndirectDialect, kernel::KernelDialect,
                  tile::TileDialect>();
  PassRegistration<OutlinePass>();
  PassRegistration<TilePass>();
  PassRegistration<AssignProgramsPass>();
}

} // namespace tw
