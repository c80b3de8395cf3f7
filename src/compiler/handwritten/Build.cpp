#include "compiler/handwritten/Build.h"

#include "backend/Verifier.h"
#include "graph/Diagnostics.h"
#include "support/Faults.h"

using namespace mlir;

namespace tw::handwritten {
namespace {

LaunchShape shapeOf(gpu::LaunchFuncOp launch) {
  const auto valuesOf = [](gpu::KernelDim3 sizes) {
    return std::array{getConstantIntValue(sizes.x).value_or(1),
                      getConstantIntValue(sizes.y).value_or(1),
                      getConstantIntValue(sizes.z).value_or(1)};
  };
  LaunchShape shape{.block = valuesOf(launch.getBlockSizeOperandValues())};
  if (launch.hasClusterSize())
    shape.cluster = valuesOf(launch.getClusterSizeOperandValues());
  if (const Value bytes = launch.getDynamicSharedMemorySize())
    shape.dynamicSharedBytes = getConstantIntValue(bytes).value_or(0);
  return shape;
}

std::vector<Error> faultsOf(const Build &build, ArrayRef<gpu::LaunchFuncOp> launches) {
  const Result<OwningOpRef<ModuleOp>> outer = build.toolchain->lower(build.module);
  if (!outer)
    return {outer.error()};
  Operation *lowered = &outer->get().front();
  std::vector<Error> faults = verifyModule(lowered, build.target());
  for (gpu::LaunchFuncOp launch : launches)
    if (Operation *kernel = SymbolTable::lookupSymbolIn(lowered, launch.getKernelName()))
      llvm::append_range(faults,
                         verifyLaunch(kernel, shapeOf(launch), launch.getLoc(), build.target()));
  return faults;
}

} // namespace

Result<GeneratedCode> Build::generate(CodeForm form) const {
  TW_TRY(const OwningOpRef<ModuleOp> outer, toolchain->lower(module));
  return toolchain->build(cast<gpu::GPUModuleOp>(outer.get().front()), form);
}

Result<Builds> Builds::of(const frontend::Source &source, const GpuModuleOptions &options,
                          std::optional<BackendKind> backend) {
  TW_TRY(frontend::GpuFile file, frontend::GpuFile::load(source));
  TW_CHECK(file.chooseTargets(options.targets, options.attachments, options.device));
  Builds builds{std::move(file)};
  for (gpu::GPUModuleOp module : builds.file.modules())
    for (const Attribute attribute : module.getTargetsAttr()) {
      const auto settings = frontend::TargetSettings::read(attribute);
      if (settings && backend && settings->vendor->backend != *backend)
        continue;
      auto toolchain = settings.and_then(createToolchain);
      if (!toolchain)
        return Failure(toolchain.error()).at(sourceLocationOf(module.getLoc()));
      builds.all.push_back({module, std::move(*toolchain)});
    }
  return builds;
}

Status Builds::verify() const {
  DenseMap<Operation *, SmallVector<gpu::LaunchFuncOp>> launches; // by their kernels' modules
  SymbolTableCollection symbols;
  file.root.get().walk([&](gpu::LaunchFuncOp launch) {
    launches[symbols.lookupNearestSymbolFrom(launch, launch.getKernelModuleName())].push_back(
        launch);
  });
  std::vector<Error> faults;
  for (const Build &build : all)
    llvm::append_range(faults, faultsOf(build, launches[build.module]));
  std::set<std::string> seen; // a gpu.launch states its sizes for both the kernel and the launch
  llvm::erase_if(faults, [&](const Error &fault) { return !seen.insert(fault.str()).second; });
  return allOf(faults);
}

} // namespace tw::handwritten
