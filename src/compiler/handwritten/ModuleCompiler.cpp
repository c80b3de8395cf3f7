// From gpu.modules and their host functions to a verdict, or to a .twm.
#include "compiler/Cache.h"
#include "compiler/SourceLines.h"
#include "compiler/handwritten/Build.h"
#include "compiler/handwritten/KernelForms.h"
#include "compiler/handwritten/PlanWriter.h"
#include "frontend/Calls.h"
#include "graph/Diagnostics.h"
#include "runtime/ModuleWriter.h"
#include "support/Faults.h"

#include <deque>

using namespace mlir;

namespace tw {
namespace handwritten {
namespace {

/// Whether code for `target` runs wherever code for `other` does.
bool covers(const Target &target, const Target &other) {
  if (target.backend != other.backend || target.nvidia == nullptr)
    return target == other;
  return target.nvidia->runsOn(other.nvidia->sm) && target.nvidia->reach <= other.nvidia->reach;
}

class ModuleCompiler {
public:
  ModuleCompiler(Builds given, const GpuModuleOptions &options)
      : builds(std::move(given)), options(options), root(*builds.file.root) {}

  Result<std::vector<Artifact>> check() && {
    std::ignore = planFunctions(); // The kernels of a function that cannot be planned are of use.
    TW_CHECK(builds.verify(plans));
    std::vector<Artifact> checked;
    std::vector<Error> faults;
    for (const Build &build : builds.all) {
      if (const Status status = build.checkLinks(); !status)
        faults.push_back(status.error());
      checked.push_back({build.name(), build.target().str()});
    }
    TW_CHECK(allOf(faults));
    return checked;
  }

  Result<runtime::Module> compile() && {
    const Status planned = planFunctions();
    TW_CHECK(builds.verify(plans));
    TW_CHECK(planned);
    TW_CHECK(adaptKernels(plans, hostKernels));
    for (HostPlan &plan : plans)
      TW_CHECK(addFunction(std::move(plan)));
    for (const Build &build : builds.all) {
      TW_TRY(const GeneratedCode generated, build.generate(CodeForm::Binary));
      format::BinaryT &binary = *stored.binaries.emplace_back(std::make_unique<format::BinaryT>());
      binary.name = build.name();
      binary.target = build.target().str();
      binary.code.assign(generated.code.begin(), generated.code.end());
      binary.portable_code.assign(generated.portableCode.begin(), generated.portableCode.end());
      if (build.target().backend == BackendKind::Xe)
        binary.build_options = build.toolchain->options.settings.commandOptions;
    }
    return runtime::moduleOf(std::move(stored));
  }

private:
  /// In the file's module and in those that it holds.
  Result<SmallVector<func::FuncOp>> findHostFunctions() {
    SmallVector<func::FuncOp> entries;
    Status missing;
    root.walk([&](ModuleOp module) {
      const auto hasBody = [](func::FuncOp function) { return !function.isExternal(); };
      if (llvm::none_of(module.getOps<func::FuncOp>(), hasBody) &&
          (options.entry.empty() || !missing))
        return;
      replaceRunnerCalls(module);
      if (const auto found = frontend::findEntries(module, options.entry))
        llvm::append_range(entries, *found);
      else
        missing = Failure(found.error());
    });
    if (entries.empty())
      TW_CHECK(missing);
    return entries;
  }

  /// Plans all that it can, and returns the first error.
  Status planFunctions() {
    TW_TRY(const auto entries, findHostFunctions());
    OpBuilder builder = OpBuilder::atBlockEnd(root.getBody());
    hostKernels = gpu::GPUModuleOp::create(builder, root.getLoc(), StringRef(kHostKernels));

    std::set<std::string> knownDims;
    Status status;
    for (func::FuncOp function : entries) {
      const SourceLocation place = sourceLocationOf(function.getLoc());
      if (!places.try_emplace(function.getName().str(), place).second && status)
        status = fail(ErrorKind::Input, "two modules have a public function '{}'",
                      function.getName().str())
                     .at(place)
                     .note("rename one, or make it private");
      if (Result<HostPlan> plan = planHostFunction(function, hostKernels, options.dims, knownDims))
        plans.push_back(std::move(*plan));
      else if (status)
        status = Failure(plan.error());
    }
    TW_CHECK(status);
    for (const auto &[name, value] : options.dims)
      if (!knownDims.contains(name))
        return fail(ErrorKind::Shape, "there is no symbolic size named '{}'", name)
            .note("the symbolic sizes are: {}",
                  knownDims.empty() ? "none" : fmt::to_string(fmt::join(knownDims, ", ")));
    return {};
  }

  /// The build of `module` that is the best where `target` runs.
  std::optional<int> bestBuild(Operation *module, const Target &target) const {
    const auto merit = [&](const Target &it) {
      return std::tuple(it == target, it.nvidia ? it.nvidia->sm : 0,
                        it.nvidia ? it.nvidia->reach : NvidiaChip::Reach::Later);
    };
    std::optional<int> best;
    for (auto [index, build] : llvm::enumerate(builds.all))
      if (build.module == module && covers(build.target(), target) &&
          (!best || merit(build.target()) > merit(builds.all[*best].target())))
        best = index;
    return best;
  }

  /// Each target of one of `modules` for which the others have code too.
  std::vector<Target> commonTargets(ArrayRef<Operation *> modules) const {
    std::vector<Target> targets;
    for (const Build &build : builds.all) {
      const auto hasCode = [&](Operation *it) { return bestBuild(it, build.target()).has_value(); };
      if ((modules.empty() || llvm::is_contained(modules, build.module)) &&
          llvm::all_of(modules, hasCode) && !llvm::is_contained(targets, build.target()))
        targets.push_back(build.target());
    }
    return targets;
  }

  /// Only the kernels for host code may still lack one.
  Result<int> binaryFor(Operation *module, const Target &target) {
    if (const std::optional<int> found = bestBuild(module, target))
      return *found;
    frontend::TargetSettings settings(**frontend::gpuVendorOf(target.backend));
    settings.aimAt(target);
    for (const Build &build : builds.all) // such as AMD's, without which nothing can be printed
      if (build.target() == target && settings.libraries.empty())
        settings.libraries = build.toolchain->options.settings.libraries;
    TW_TRY(auto toolchain, createToolchain(settings));
    builds.all.push_back({hostKernels, std::move(toolchain)});
    return std::ssize(builds.all) - 1;
  }

  Status addFunction(HostPlan plan) {
    SmallVector<Operation *> homes; // of each launch's kernel
    for (const PlannedLaunch &launch : plan.launches)
      homes.push_back(launch.kernel->getParentOp());
    SetVector<Operation *> written(homes.begin(), homes.end());
    written.remove(hostKernels);
    const std::vector<Target> targets = commonTargets(written.getArrayRef());
    if (targets.empty())
      return fail(ErrorKind::Input, "no {} has code for all the modules that '{}' launches",
                  options.isForRunning ? "target of the device" : "target", plan.signature.name)
          .at(places.at(plan.signature.name))
          .note("give them one in common, with -t or --attach");

    auto &function = *stored.functions.emplace_back(std::make_unique<format::FunctionT>());
    for (const PlannedLaunch &launch : plan.launches)
      addLine(function, sourceLocationOf(launch.location));
    WrittenPlan common = writePlan(std::move(plan));
    for (auto [index, step] : llvm::enumerate(common.variant.steps))
      step->lines = {static_cast<uint32_t>(index)};
    function.signature = runtime::toFormat(common.signature);
    for (const Target &target : targets) {
      auto &variant =
          *function.variants.emplace_back(std::make_unique<format::VariantT>(common.variant));
      variant.target = target.str();
      for (auto [step, home] : llvm::zip(variant.steps, homes)) {
        TW_TRY(step->alternatives.front()->launches.front()->binary, binaryFor(home, target));
      }
    }
    return {};
  }

  Builds builds; // in the order of the binaries
  const GpuModuleOptions &options;
  ModuleOp root;
  gpu::GPUModuleOp hostKernels;
  std::vector<HostPlan> plans;
  std::map<std::string, SourceLocation> places; // of the host functions
  format::ModuleT stored;
};

/// Nothing if a tool gets options of the user's: those may name files, or ask it to speak.
Result<std::optional<std::string>> cacheKeyOf(const frontend::Source &source, const Builds &builds,
                                              const GpuModuleOptions &options) {
  // Assertions hold the name of their file.
  std::deque<std::string> parts{source.name, source.text, options.entry,
                                fmt::format("{}", options.dims)};
  std::set<BackendKind> asked;
  for (const Build &build : builds.all) {
    frontend::TargetSettings settings = build.toolchain->options.settings;
    if (!settings.commandOptions.empty())
      return std::nullopt;
    settings.libraries.clear();
    parts.push_back(build.name());
    parts.push_back(printed(settings.attribute(builds.file.context.get())));
    for (const Library &library : build.toolchain->options.libraries)
      parts.push_back(library.contents);
    if (asked.insert(build.target().backend).second) {
      TW_TRY(parts.emplace_back(), build.toolchain->toolFingerprint());
    }
  }
  return Cache::keyOf({parts.begin(), parts.end()});
}

} // namespace
} // namespace handwritten

Result<std::vector<Artifact>> checkGpuModules(const frontend::Source &source,
                                              const GpuModuleOptions &options) {
  TW_TRY(auto builds, handwritten::Builds::of(source, options));
  return handwritten::ModuleCompiler(std::move(builds), options).check();
}

Result<runtime::Module> compileGpuModules(const frontend::Source &source,
                                          const GpuModuleOptions &options) {
  TW_TRY(auto builds, handwritten::Builds::of(source, options));
  std::optional<std::string> key;
  if (options.useCache) {
    TW_TRY(key, handwritten::cacheKeyOf(source, builds, options));
  }
  const Cache cache = Cache::standard();
  if (std::optional<runtime::Module> found = key ? cache.findModule(*key) : std::nullopt)
    return std::move(*found);
  TW_TRY(runtime::Module module, handwritten::ModuleCompiler(std::move(builds), options).compile());
  if (key)
    cache.store(*key, module);
  return module;
}

} // namespace tw
