#include "frontend/gpu/GpuFile.h"

#include "frontend/MlirFile.h"
#include "frontend/gpu/Attach.h"
#include "graph/Diagnostics.h"
#include "runtime/Device.h"

#include "mlir/Dialect/AMDGPU/IR/AMDGPUDialect.h"
#include "mlir/Dialect/DLTI/DLTI.h"
#include "mlir/Dialect/GPU/Transforms/Passes.h"
#include "mlir/Dialect/Index/IR/IndexDialect.h"
#include "mlir/Dialect/NVGPU/IR/NVGPUDialect.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

using namespace mlir;

namespace tw::frontend {
namespace {

/// Whether `op` defines a global that kernels may write, and that outlasts a launch.
bool isDeviceVariable(Operation *op) {
  constexpr unsigned kGlobalSpace = 1; // and 0 is the generic one
  if (auto global = dyn_cast<LLVM::GlobalOp>(op))
    return !global.getConstant() && global.getAddrSpace() <= kGlobalSpace;
  auto global = dyn_cast<memref::GlobalOp>(op);
  if (!global || global.getConstant() || global.isExternal())
    return false;
  const Attribute space = global.getType().getMemorySpace();
  if (const auto named = dyn_cast_if_present<gpu::AddressSpaceAttr>(space))
    return named.getValue() == gpu::AddressSpace::Global;
  const auto number = dyn_cast_if_present<IntegerAttr>(space);
  return !space || (number && number.getValue() == kGlobalSpace);
}

/// Outlining copies each global that a body names into its module. A variable must stay one, so it
/// becomes an argument.
void hoistVariables(gpu::LaunchOp launch) {
  launch.walk([&](memref::GetGlobalOp access) {
    if (isDeviceVariable(SymbolTable::lookupNearestSymbolFrom(access, access.getNameAttr())))
      access->moveBefore(launch);
  });
}

/// For those that could not be hoisted. Only kernels can use one of LLVM's, so one may have it.
LogicalResult refuseCopiedVariables(ArrayRef<gpu::GPUModuleOp> outlined) {
  DenseSet<StringAttr> seen;
  for (gpu::GPUModuleOp module : outlined)
    for (Operation &op : *module.getBody()) {
      if (!isDeviceVariable(&op))
        continue;
      const StringAttr name = SymbolTable::getSymbolName(&op);
      if (isa<memref::GlobalOp>(op) || !seen.insert(name).second)
        return emitError(op.getLoc())
               << "a gpu.launch would get its own copy of the mutable global '" << name.getValue()
               << "': take it with memref.get_global in the launch or before it, and pass it on";
    }
  return success();
}

Status checkFunctionNames(ModuleOp module) {
  Status status;
  module.walk([&](FunctionOpInterface function) {
    if (status && !function.isExternal() && function.getName().starts_with("llvm."))
      status = fail(ErrorKind::Input, "LLVM keeps names such as '{}' for its intrinsics",
                    function.getName().str())
                   .at(sourceLocationOf(function.getLoc()));
  });
  return status;
}

/// Folds first, so that a launch's sizes are constants wherever they can be.
LogicalResult outlineLaunches(ModuleOp module) {
  for (const ModuleOp inner : module.getOps<ModuleOp>())
    if (failed(outlineLaunches(inner)))
      return failure();
  for (func::FuncOp function : module.getOps<func::FuncOp>())
    std::ignore = applyPatternsGreedily(function, {});
  if (!module.walk([](gpu::LaunchOp) { return WalkResult::interrupt(); }).wasInterrupted())
    return success();
  module.walk(hoistVariables);
  const auto written = llvm::to_vector(module.getOps<gpu::GPUModuleOp>());
  PassManager passes(module.getContext());
  passes.addPass(createGpuLaunchSinkIndexComputationsPass());
  passes.addPass(createGpuKernelOutliningPass());
  if (failed(passes.run(module)))
    return failure();
  return refuseCopiedVariables(
      llvm::filter_to_vector(module.getOps<gpu::GPUModuleOp>(), [&](gpu::GPUModuleOp it) {
        return !llvm::is_contained(written, it);
      }));
}

/// The options for `target`: of the same chip among `own`, or else of the same vendor.
Result<TargetSettings> settingsFor(const Target &target, ArrayAttr own) {
  TW_TRY(const GpuVendor *vendor, gpuVendorOf(target.backend));
  std::optional<TargetSettings> nearest;
  for (const Attribute attribute : own ? own.getValue() : ArrayRef<Attribute>()) {
    TW_TRY(const TargetSettings settings, TargetSettings::read(attribute));
    if (settings.vendor == vendor && (!nearest || settings.chip == target.chipName()))
      nearest = settings;
  }
  TargetSettings settings = nearest.value_or(TargetSettings(*vendor));
  settings.aimAt(target);
  return settings;
}

Status replaceTargets(gpu::GPUModuleOp module, std::span<const Target> targets,
                      std::span<const Attachment> attachments) {
  const ArrayAttr own = module.getTargetsAttr();
  module.removeTargetsAttr();
  for (const Target &target : targets) {
    const auto spellsItOut = [&](const Attachment &attachment) {
      return attachment.matches(module) && attachment.settings.target() == target;
    };
    if (std::ranges::any_of(attachments, spellsItOut))
      continue;
    const Result<TargetSettings> settings = settingsFor(target, own);
    if (!settings)
      return Failure(settings.error()).at(sourceLocationOf(module.getLoc()));
    addTarget(module, *settings);
  }
  return {};
}

} // namespace

void registerGpuDialects(DialectRegistry &registry) {
  registry.insert<affine::AffineDialect, amdgpu::AMDGPUDialect, arith::ArithDialect,
                  cf::ControlFlowDialect, DLTIDialect, func::FuncDialect, gpu::GPUDialect,
                  index::IndexDialect, linalg::LinalgDialect, LLVM::LLVMDialect, math::MathDialect,
                  memref::MemRefDialect, nvgpu::NVGPUDialect, scf::SCFDialect, ub::UBDialect,
                  vector::VectorDialect>();
  registerTargetDialects(registry);
}

Result<GpuFile> GpuFile::load(const Source &source) {
  DialectRegistry registry;
  registerGpuDialects(registry);
  GpuFile file{std::make_unique<MLIRContext>(registry, MLIRContext::Threading::DISABLED)};
  file.context->printOpOnDiagnostic(false);
  TW_TRY(file.root, parseMlir(source, file.context.get()));
  TW_CHECK(checkFunctionNames(*file.root));
  while (llvm::hasSingleElement(*file.root->getBody()) && isa<ModuleOp>(file.root->front())) {
    auto inner = cast<ModuleOp>(file.root->front());
    inner->remove();
    file.root = inner;
  }
  TW_CHECK(captureDiagnostics(file.context.get(), ErrorKind::Input,
                              [&] { return outlineLaunches(*file.root); }));
  if (file.modules().empty())
    return fail(ErrorKind::Input, "there is no gpu.module, and no gpu.launch in a function")
        .at({.file = source.name});
  return file;
}

std::vector<gpu::GPUModuleOp> GpuFile::modules() const {
  std::vector<gpu::GPUModuleOp> found;
  root.get().walk([&](gpu::GPUModuleOp module) { found.push_back(module); });
  return found;
}

Status GpuFile::chooseTargets(std::span<const std::string> targets,
                              std::span<const std::string> attachments,
                              std::string_view device) const {
  std::vector<Target> replacements;
  for (const std::string &text : targets) {
    TW_TRY(replacements.emplace_back(), resolveGpuTarget(text, device));
  }
  std::vector<Attachment> additions;
  for (const std::string &text : attachments) {
    TW_TRY(Attachment attachment, Attachment::parse(text, device));
    additions.push_back(std::move(attachment));
  }

  if (!replacements.empty())
    for (const gpu::GPUModuleOp module : modules())
      TW_CHECK(replaceTargets(module, replacements, additions));
  for (const Attachment &attachment : additions)
    if (const Status status = attachment.applyTo(*root); !status)
      return Failure(status.error()).at({.file = sourceLocationOf(root.get().getLoc()).file});

  for (gpu::GPUModuleOp module : modules()) {
    if (module.getTargets())
      continue;
    if (device.empty())
      return fail(ErrorKind::Input, "the gpu.module '{}' has no target", module.getName().str())
          .at(sourceLocationOf(module.getLoc()))
          .note("give it one with -t or --attach, such as cuda:sm_90a, rocm:gfx942 or xe:pvc");
    TW_TRY(const Target target, runtime::resolveTarget("", device));
    TW_CHECK(replaceTargets(module, {&target, 1}, {}));
  }
  return {};
}

} // namespace tw::frontend
