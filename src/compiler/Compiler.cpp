#include "compiler/Compiler.h"

#include "compiler/Cache.h"
#include "compiler/Folding.h"
#include "compiler/Grids.h"
#include "compiler/Knobs.h"
#include "compiler/Outlined.h"
#include "compiler/Tunings.h"
#include "compiler/Variant.h"
#include "compiler/Work.h"
#include "graph/ConstantData.h"
#include "graph/Diagnostics.h"
#include "graph/FixSymbols.h"
#include "graph/HostCalls.h"
#include "graph/Indirect.h"
#include "graph/fusion/Outlining.h"
#include "graph/rewrite/Rewrites.h"
#include "runtime/ModuleWriter.h"

#include <fmt/ranges.h>
#include <malloc.h>

#include <deque>
#include <set>

using namespace mlir;

namespace tw {
namespace {

Status checkDims(std::span<const graph::Program> programs, const CompileOptions &options) {
  std::set<std::string> symbols;
  for (const graph::Program &program : programs)
    symbols.insert(program.signature.symbols.begin(), program.signature.symbols.end());
  for (const auto &[name, value] : options.dims)
    if (!symbols.contains(name))
      return fail(ErrorKind::Shape, "there is no symbolic size named '{}'", name)
          .note("the symbolic sizes are: {}",
                symbols.empty() ? "none" : fmt::format("{}", fmt::join(symbols, ", ")));
  return {};
}

/// What `describe` gives for each kernel.
template <typename Describe>
auto forEachKernel(std::span<const Outlined> functions, Describe describe) {
  std::vector<std::invoke_result_t<Describe, func::FuncOp>> descriptions;
  for (const Outlined &function : functions)
    llvm::append_range(descriptions,
                       llvm::map_range(kernel::kernelsOf(*function.module), describe));
  return descriptions;
}

Status checkScheduleNames(std::span<const Outlined> functions, const ScheduleSet &schedules) {
  const auto kernels = forEachKernel(functions, [](func::FuncOp it) { return it.getName().str(); });
  const auto principals = llvm::count(
      forEachKernel(functions, [](func::FuncOp it) { return it->hasAttr(graph::kAuxiliaryAttr); }),
      false);
  const std::string all = kernels.empty() ? "none" : fmt::format("{}", fmt::join(kernels, ", "));
  for (const auto &[name, schedule] : schedules) {
    if (name.empty() && principals != 1)
      return fail(ErrorKind::Schedule,
                  "a schedule without a kernel's name needs exactly one kernel")
          .note("the kernels are: {}", all);
    if (!name.empty() && !llvm::is_contained(kernels, name))
      return fail(ErrorKind::Schedule, "the schedule '{}' matches no kernel", name)
          .note("the kernels are: {}", all);
    TW_CHECK(checkKnobNames(schedule));
  }
  return {};
}

/// Covers all that the module depends on. Of source locations it has only which ops share a line.
Result<std::string> cacheKeyOf(std::span<const graph::Program> programs,
                               const CompileOptions &options) {
  std::deque<std::string> parts{
      fmt::format("{} {} {}", options.dims, options.allowTf32, options.threads),
      toJson(options.schedules)};
  for (const Target &target : options.targets) {
    TW_TRY(const auto backend, backendFor(target, options));
    TW_TRY(parts.emplace_back(), backend->toolFingerprint());
    parts.push_back(target.str());
  }
  for (const graph::Program &program : programs) {
    flatbuffers::FlatBufferBuilder signature;
    signature.Finish(
        format::Signature::Pack(signature, runtime::toFormat(program.signature).get()));
    parts.emplace_back(signature.GetBufferPointer(),
                       signature.GetBufferPointer() + signature.GetSize());
    parts.push_back(SourceLines(program.function()).pattern());
    llvm::raw_string_ostream text(parts.emplace_back());
    program.function().print(
        text, OpPrintingFlags().elideLargeElementsAttrs(0).assumeVerified().useLocalScope());
    program.function().walk([&](arith::ConstantOp constant) {
      if (auto data = dyn_cast<ElementsAttr>(constant.getValue()))
        parts.push_back(Cache::keyOf({llvm::toStringRef(graph::ConstantBytes(data).get())}));
    });
  }
  return Cache::keyOf({parts.begin(), parts.end()});
}

Tunings tuningsOf(std::span<const Outlined> functions, const CompileOptions &options) {
  return Tunings::mayExist() ? Tunings::find(forEachKernel(functions, digestOf), options)
                             : Tunings();
}

/// A record must never keep a program from compiling. So if `make` fails, it is tried without them.
template <typename Make>
auto withOrWithout(const Tunings &tunings, Make make) {
  auto tuned = make(tunings);
  if (tuned || tunings.empty())
    return tuned;
  auto plain = make(Tunings());
  if (plain)
    warnOfUnusedRecords(tuned.error());
  return plain;
}

/// What a profile needs to know of the kernels.
void describeKernels(format::VariantT &variant, const Outlined &function, bool allowTf32,
                     bool isForCpu) {
  for (auto [step, source] : llvm::zip(variant.steps, graph::callsOf(*function.module))) {
    const kernel::Kernel kernel(source.kernel);
    step->work = std::make_unique<format::WorkT>(
        workOf(kernel, source.call, function.program.signature, allowTf32, isForCpu));
    step->lines = function.lines.indicesOf(kernel.function());
  }
}

Status compileFor(ModuleDraft &module, const Outlined &function, const Target &target,
                  const CompileOptions &options, const Tunings &tunings) {
  TW_TRY(const auto backend, backendFor(target, options));
  VariantTuning tuning;
  std::unique_ptr<Backend> guest;
  if (const std::optional<Target> guestTarget = tunings.guestOf(target)) {
    TW_TRY(guest, backendFor(*guestTarget, options));
    tuning.guest = guest.get();
    tuning.guestTarget = guestTarget->str();
  }
  tuning.choices = tunings.choicesFor(*function.module, target, guest.get());
  TW_TRY(format::VariantT *const variant, addVariant(module, *function.module, *backend,
                                                     options.schedules, CodeForm::Binary, tuning));
  variant->target = target.str();
  describeKernels(*variant, function, options.allowTf32, target.cpu != nullptr);
  return {};
}

Result<runtime::Module> compileOutlined(std::span<const Outlined> functions,
                                        const CompileOptions &options, const Tunings &tunings) {
  ModuleDraft module;
  for (const Outlined &function : functions) {
    function.lines.store(module.addFunction(function.program.signature));
    for (const Target &target : options.targets)
      TW_CHECK(compileFor(module, function, target, options, tunings));
  }
  return std::move(module).finish();
}

Result<runtime::Module> compileAnew(std::span<const graph::Program> programs,
                                    const CompileOptions &options) {
  TW_TRY(const std::vector<Outlined> functions, outline(programs, options));
  return withOrWithout(tuningsOf(functions, options), [&](const Tunings &tunings) {
    return compileOutlined(functions, options, tunings);
  });
}

/// A cached module may have come from the same programs in other places.
Result<runtime::Module> withLinesOf(std::span<const graph::Program> programs,
                                    runtime::Module module) {
  const auto lines = llvm::map_to_vector<1>(
      programs, [](const graph::Program &program) { return SourceLines(program.function()); });
  return relocate(std::move(module), lines);
}

/// The key has only those records that are for the programs' own kernels, so tuning one program
/// keeps the others cached. To know the kernels without outlining, their digests are cached too.
Result<runtime::Module> compileThroughCache(std::span<const graph::Program> programs,
                                            const CompileOptions &options) {
  std::optional<Result<std::vector<Outlined>>> outlined;
  const auto functions = [&]() -> auto & {
    return outlined ? *outlined : outlined.emplace(outline(programs, options));
  };
  TW_TRY(const std::string key, cacheKeyOf(programs, options));
  const Cache cache = Cache::standard();
  Tunings tunings;
  if (Tunings::mayExist()) {
    const std::string keyOfDigests = Cache::keyOf({key, "kernels"});
    std::optional<std::string> digests = cache.find(keyOfDigests);
    if (!digests) {
      TW_CHECK(functions().map(
          [&](const auto &all) { digests = llvm::join(forEachKernel(all, digestOf), " "); }));
      cache.store(keyOfDigests, *digests);
    }
    const auto words = llvm::split(*digests, ' ');
    tunings = Tunings::find(std::vector<std::string>(words.begin(), words.end()), options);
  }
  return withOrWithout(tunings, [&](const Tunings &used) -> Result<runtime::Module> {
    const std::string keyOfModule = used.empty() ? key : Cache::keyOf({key, used.str()});
    if (std::optional<runtime::Module> found = cache.findModule(keyOfModule))
      return withLinesOf(programs, std::move(*found));
    TW_TRY(runtime::Module module, functions().and_then([&](const auto &all) {
      return compileOutlined(all, options, used);
    }));
    cache.store(keyOfModule, module);
    return module;
  });
}

/// The form of code that a stage's name means on a target.
Result<CodeForm> codeFormOf(std::string_view stage, const Target &target) {
  using enum CodeForm;
  using enum BackendKind;
  struct Stage {
    CodeForm form;
    std::vector<BackendKind> backends;
  };
  static const std::map<std::string_view, Stage> kStages{
      {"llvm", {LlvmIr, {Cuda, Cpu, Rocm, Xe}}},
      {"asm", {Assembly, {Cuda, Cpu, CuTile, Rocm, Xe}}},
      {"ptx", {Assembly, {Cuda, CuTile}}},
      {"cubin", {Binary, {Cuda, CuTile}}},
      {"sass", {Disassembly, {Cuda, CuTile}}},
      {"cutile", {TileText, {CuTile}}},
      {"tilebc", {TileBytecode, {CuTile}}},
      {"hsaco", {Binary, {Rocm}}},
      {"spirv", {Binary, {Xe}}}};
  if (!kStages.contains(stage))
    return fail(ErrorKind::Input, "there is no stage '{}'", stage)
        .note("the stages are graph, kernels, schedule, tile, llvm, asm, ptx, cubin, sass, hsaco, "
              "spirv, cutile and tilebc");
  const auto &[form, backends] = kStages.at(stage);
  if (!llvm::is_contained(backends, target.backend))
    return fail(ErrorKind::Input, "the stage '{}' needs a {} target, not {}", stage,
                nameOf(backends.front()), target.str())
        .note("name one, such as {}", backends.front() == Cuda   ? "cuda:sm_90a"
                                      : backends.front() == Rocm ? "rocm:gfx942"
                                      : backends.front() == Xe   ? "xe:pvc"
                                                                 : "cutile:sm_90");
  return form;
}

Result<std::string> emitScheduled(const Outlined &function, const CompileOptions &options,
                                  const Tunings &tunings, std::string_view stage) {
  const Target &target = options.targets.front();
  TW_TRY(const auto backend, backendFor(target, options));
  const TunedChoices tuned = tunings.choicesFor(*function.module, target, nullptr);
  if (stage == "schedule" || stage == "tile") {
    TW_TRY(const TileStage tiled,
           tileKernels(*function.module, *backend, options.schedules, tuned));
    ScheduleSet schedules;
    for (const TiledStep &step : tiled.steps)
      schedules[step.space.kernel] = step.alternatives.back().choice.schedule;
    return stage == "tile" ? printed(*tiled.module) + "\n" : toJson(schedules);
  }
  TW_TRY(const CodeForm form, codeFormOf(stage, target));
  ModuleDraft module;
  module.addFunction(function.program.signature);
  TW_TRY(const format::VariantT *variant,
         addVariant(module, *function.module, *backend, options.schedules, form, {tuned}));
  return std::string(variant->code.begin(), variant->code.end());
}

} // namespace

Result<std::unique_ptr<Backend>> backendFor(const Target &target, const CompileOptions &options) {
  return createBackend(target, {.allowTf32 = options.allowTf32, .threads = options.threads});
}

Result<std::vector<Outlined>> outline(std::span<const graph::Program> programs,
                                      const CompileOptions &options) {
  TW_CHECK(checkDims(programs, options));
  // All targets share the kernels, so that one set of schedules can name them.
  int64_t cores = 1;
  for (const Target &target : options.targets) {
    TW_TRY(const auto backend, backendFor(target, options));
    cores = std::max(cores, backend->cores());
  }
  const bool isForCpus = llvm::all_of(
      options.targets, [](const Target &target) { return target.backend == BackendKind::Cpu; });
  std::vector<Outlined> functions;
  for (const graph::Program &program : programs) {
    TW_TRY(graph::Program fixed, graph::fixSymbols(program, options.dims));
    indirect::keepForm(fixed.function(),
                       isForCpus ? indirect::Form::Direct : indirect::Form::Portable);
    graph::rewriteGraph(fixed.function());
    TW_TRY(OwningOpRef<ModuleOp> module, graph::outlineKernels(fixed, cores, options.schedules));
    TW_TRY(graph::TemporaryData folded, foldConstants(*module, fixed.signature.arguments.size()));
    functions.push_back(
        {std::move(fixed), std::move(module), SourceLines(program.function()), std::move(folded)});
  }
  TW_CHECK(checkScheduleNames(functions, options.schedules));
  return functions;
}

Result<runtime::Module> compile(std::span<const graph::Program> programs,
                                const CompileOptions &options) {
  Result<runtime::Module> module =
      options.useCache ? compileThroughCache(programs, options) : compileAnew(programs, options);
  // A model leaves tens of megabytes of freed heap, which its calls would not reuse.
  if (module && module->storage().data().isMapped())
    malloc_trim(0);
  return module;
}

Result<std::vector<IterationSpace>> listKernels(std::span<const graph::Program> programs,
                                                const CompileOptions &options) {
  TW_TRY(const std::vector<Outlined> functions, outline(programs, options));
  return forEachKernel(functions, [](func::FuncOp it) { return kernel::Kernel(it).space(); });
}

Result<std::string> emitStage(const graph::Program &program, const CompileOptions &options,
                              std::string_view stage) {
  if (stage == "graph") {
    TW_CHECK(checkDims({&program, 1}, options));
    return graph::fixSymbols(program, options.dims).map([](const graph::Program &fixed) {
      return fixed.str() + "\n";
    });
  }
  TW_TRY(const std::vector<Outlined> functions, outline({&program, 1}, options));
  const ModuleOp module = *functions.front().module;
  if (stage == "kernels" && options.targets.size() == 1 &&
      options.targets.front().backend == BackendKind::CuTile) {
    TW_TRY(const auto backend, backendFor(options.targets.front(), options));
    TW_CHECK(showGrids(module, *backend, options.schedules));
  }
  if (stage == "kernels")
    return printed(module) + "\n";

  if (options.targets.size() != 1)
    return fail(ErrorKind::Input, "the stage '{}' needs exactly one target, and there are {}",
                stage, options.targets.size());
  return withOrWithout(tuningsOf(functions, options), [&](const Tunings &tunings) {
    return emitScheduled(functions.front(), options, tunings, stage);
  });
}

} // namespace tw
