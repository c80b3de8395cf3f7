#include "backend/simt/GpuBackend.h"

#include "backend/Llvm.h"
#include "backend/Verifier.h"
#include "backend/simt/Lowering.h"
#include "backend/simt/Schedules.h"
#include "backend/simt/SearchSpace.h"
#include "support/Faults.h"

using namespace mlir;

namespace tw::simt {
namespace {

Status verify(ModuleOp module, ArrayRef<StringAttr> kernels, ArrayRef<LaunchNeeds> launches,
              const Target &target) {
  std::vector<Error> faults = verifyModule(module, target);
  const SymbolTable symbols(module);
  for (const auto [name, launch] : llvm::zip_equal(kernels, launches)) {
    Operation *const kernel = symbols.lookup(name);
    const LaunchShape shape{.block = {launch.threads, 1, 1},
                            .cluster = {std::max(launch.residentCluster, 1), 1, 1},
                            .dynamicSharedBytes = launch.scratchBytes};
    llvm::append_range(faults, verifyLaunch(kernel, shape, kernel->getLoc(), target));
  }
  return allOf(faults);
}

} // namespace

std::vector<GuardedSchedule> GpuBackend::defaultSchedules(const kernel::Kernel &kernel) const {
  return simt::defaultSchedules(kernel, *vendor, options.allowTf32);
}

SearchSpace GpuBackend::searchSpace(const kernel::Kernel &kernel) const {
  return searchSpaceOf(kernel, *vendor, options.allowTf32, {});
}

OwningOpRef<func::FuncOp> GpuBackend::rewriteFor(const Schedule &schedule,
                                                 const kernel::Kernel &kernel) const {
  return simt::rewriteFor(schedule, kernel);
}

tile::TilingPolicy GpuBackend::tilingPolicy() const { return simt::tilingPolicy(*vendor, options); }

Result<LaunchNeeds> GpuBackend::lower(const TiledKernel &kernel) const {
  return lowerToThreads(kernel, *vendor);
}

Result<GeneratedCode> GpuBackend::generate(ModuleOp module, std::span<const TiledKernel> kernels,
                                           CodeForm form) const {
  loadLlvmDialects(module.getContext());
  GeneratedCode generated;
  SmallVector<StringAttr> names; // which outlive the functions
  for (const TiledKernel &kernel : kernels) {
    names.push_back(SymbolTable::getSymbolName(kernel.function));
    TW_TRY(generated.launches.emplace_back(), lower(kernel));
  }
  TW_CHECK(verify(module, names, generated.launches, target));
  TW_CHECK(compile(module, form, generated));
  return generated;
}

} // namespace tw::simt
