#include "compiler/handwritten/Build.h"

#include "backend/Verifier.h"
#include "graph/Diagnostics.h"
#include "runtime/DeviceNames.h"
#include "support/Faults.h"

using namespace mlir;

namespace tw::handwritten {
namespace {

struct LaunchSite {
  StringAttr kernel;
  LaunchShape shape;
  Location location;
};

LaunchShape shapeOf(const PlannedLaunch &launch) {
  LaunchShape shape{.dynamicSharedBytes = launch.sharedBytes.constant().value_or(0)};
  for (size_t dim = 0; dim < shape.block.size(); ++dim) {
    shape.block[dim] = launch.block[dim].constant().value_or(1);
    shape.cluster[dim] = launch.cluster[dim];
  }
  return shape;
}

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

std::vector<Error> faultsOf(const Build &build, ArrayRef<LaunchSite> launches) {
  const Result<OwningOpRef<ModuleOp>> outer = build.toolchain->lower(build.module);
  if (!outer)
    return {outer.error()};
  Operation *lowered = &outer->get().front();
  std::vector<Error> faults = verifyModule(lowered, build.target());
  std::set<std::tuple<const void *, const void *, decltype(LaunchShape::block),
                      decltype(LaunchShape::cluster), int64_t>>
      seen; // a loop repeats its launches
  for (const auto &[name, shape, location] : launches)
    if (Operation *kernel = SymbolTable::lookupSymbolIn(lowered, name);
        kernel && seen.emplace(kernel, location.getAsOpaquePointer(), shape.block, shape.cluster,
                               shape.dynamicSharedBytes)
                      .second)
      llvm::append_range(faults, verifyLaunch(kernel, shape, location, build.target()));
  return faults;
}

/// Dynamic shared memory is declared too, but nothing defines it.
bool needsDefinition(Operation &op) {
  constexpr unsigned kSharedSpace = 3;
  if (auto global = dyn_cast<LLVM::GlobalOp>(op))
    return !global.getValueOrNull() && global.getInitializerBlock() == nullptr &&
           global.getAddrSpace() != kSharedSpace;
  if (auto global = dyn_cast<memref::GlobalOp>(op))
    return global.isExternal() &&
           !gpu::GPUDialect::hasWorkgroupMemoryAddressSpace(global.getType());
  auto function = dyn_cast<FunctionOpInterface>(op);
  return function && function.isExternal();
}

/// That of the device, or else the first of the file's for which this machine has a GPU.
Result<BackendKind> backendToRun(const frontend::GpuFile &file, std::string_view device) {
  std::vector<BackendKind> attached;
  for (gpu::GPUModuleOp module : file.modules())
    for (const Attribute attribute : module.getTargetsAttr())
      if (const auto settings = frontend::TargetSettings::read(attribute))
        attached.push_back(settings->vendor->backend);
  if (device.empty() && !attached.empty()) {
    const auto found =
        llvm::find_if(attached, [](BackendKind it) { return runtime::gpuCount(it).has_value(); });
    return found != attached.end() ? *found : attached.front();
  }
  TW_TRY(const BackendKind backend, runtime::backendOfDevice(device));
  if (!attached.empty() && !llvm::is_contained(attached, backend))
    return fail(ErrorKind::Device, "the device {} runs {} targets, and no gpu.module has one",
                device, nameOf(backend))
        .at({.file = sourceLocationOf(file.root.get().getLoc()).file})
        .note("choose another device, or another target with -t or --attach");
  return backend;
}

} // namespace

Result<GeneratedCode> Build::generate(CodeForm form) const {
  TW_TRY(const OwningOpRef<ModuleOp> outer, toolchain->lower(module));
  return toolchain->build(cast<gpu::GPUModuleOp>(outer.get().front()), form);
}

Status Build::checkLinks() const {
  if (!toolchain->options.libraries.empty() ||
      llvm::any_of(module->getRegion(0).front(), needsDefinition))
    TW_CHECK(generate(CodeForm::LlvmIr));
  return {};
}

Result<Builds> Builds::of(const frontend::Source &source, const GpuModuleOptions &options,
                          std::optional<BackendKind> backend) {
  TW_TRY(frontend::GpuFile file, frontend::GpuFile::load(source));
  TW_CHECK(file.chooseTargets(options.targets, options.attachments, options.device));
  if (options.isForRunning) {
    TW_TRY(backend, backendToRun(file, options.device));
  }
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

Status Builds::verify(std::span<const HostPlan> plans) const {
  DenseMap<Operation *, SmallVector<LaunchSite>> launches; // by their kernels' modules
  SymbolTableCollection symbols;
  file.root.get().walk([&](gpu::LaunchFuncOp launch) {
    launches[symbols.lookupNearestSymbolFrom(launch, launch.getKernelModuleName())].push_back(
        {launch.getKernelName(), shapeOf(launch), launch.getLoc()});
  });
  for (const HostPlan &plan : plans)
    for (const PlannedLaunch &launch : plan.launches)
      if (elementCount(launch.grid) != 0)
        launches[launch.kernel->getParentOp()].push_back(
            {SymbolTable::getSymbolName(launch.kernel), shapeOf(launch), launch.location});
  std::vector<Error> faults;
  for (const Build &build : all)
    llvm::append_range(faults, faultsOf(build, launches[build.module]));
  std::set<std::string> seen; // a gpu.launch states its sizes for both the kernel and the launch
  llvm::erase_if(faults, [&](const Error &fault) { return !seen.insert(fault.str()).second; });
  return allOf(faults);
}

} // namespace tw::handwritten
