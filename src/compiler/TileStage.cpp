#include "compiler/TileStage.h"

#include "graph/Diagnostics.h"
#include "graph/SplitReduction.h"
#include "graph/fusion/Outlining.h"
#include "tile/IndirectStages.h"

#include "mlir/IR/Verifier.h"

using namespace mlir;

namespace tw {
namespace {

Result<TiledAlternative> tileAlternative(const kernel::Kernel &kernel,
                                         const GuardedSchedule &choice, const Backend &backend,
                                         const std::string &name, ModuleOp into) {
  TiledAlternative alternative{choice};
  auto addLaunch = [&](const kernel::Kernel &source, const Schedule &schedule,
                       const std::string &symbol) -> Status {
    TW_TRY(const func::FuncOp function,
           tile::tileKernel(source, schedule, choice.guards, backend.tilingPolicy(), symbol, into));
    alternative.launches.push_back({function, schedule, choice.guards});
    return {};
  };

  TW_CHECK(checkSchedule(choice.schedule, kernel.space()));
  const Loop *loop = splittingLoop(choice.schedule, kernel.space());
  if (loop == nullptr) {
    TW_CHECK(addLaunch(kernel, choice.schedule, name));
    alternative.partsBytes = tile::workspaceBytesOf(alternative.launches.back().function);
    return alternative;
  }
  const kernel::SplitReduction split = kernel::splitReduction(kernel, *loop);
  const kernel::Kernel total(*split.total);
  TW_CHECK(addLaunch(kernel::Kernel(*split.parts), choice.schedule, name));
  TW_CHECK(addLaunch(total, backend.defaultSchedules(total).back().schedule, name + "_total"));
  alternative.partsBytes = split.bufferBytes;
  return alternative;
}

Status addAlternative(TiledStep &step, const kernel::Kernel &kernel, const GuardedSchedule &choice,
                      const Backend &backend, ModuleOp into) {
  const std::string suffix =
      choice.guards.empty() ? "" : fmt::format("_case{}", step.alternatives.size());
  OwningOpRef<func::FuncOp> rewritten = backend.rewriteFor(choice.schedule, kernel);
  TW_TRY(step.alternatives.emplace_back(),
         tileAlternative(rewritten ? kernel::Kernel(*rewritten) : kernel, choice, backend,
                         step.space.kernel + suffix, into));
  return {};
}

/// It is compiled for its own sizes, so that it is the very code that the tuner checked and timed.
Status addTuned(TiledStep &step, func::FuncOp kernel, const TunedChoice &tuned,
                const Backend &backend, ModuleOp into) {
  GuardedSchedule choice{.schedule = tuned.schedule};
  for (const auto &[symbol, value] : tuned.symbols)
    choice.guards.push_back({Guard::Kind::Equal, SizeExpr::symbol(symbol), value});
  OwningOpRef<func::FuncOp> fixed = kernel::withSymbols(kernel, tuned.symbols);
  TW_CHECK(addAlternative(step, kernel::Kernel(*fixed), choice,
                          tuned.guest != nullptr ? *tuned.guest : backend, into));
  step.alternatives.back().guest = tuned.guest;
  return {};
}

Status addAlternatives(TiledStep &step, const kernel::Kernel &kernel, const Backend &backend,
                       const std::optional<Schedule> &schedule, const TunedChoices &tuned,
                       ModuleOp into) {
  const std::string &name = kernel.space().kernel;
  if (schedule)
    return addAlternative(step, kernel, {.schedule = *schedule}, backend, into);
  if (tuned.contains(name))
    for (const TunedChoice &choice : tuned.at(name)) {
      TW_CHECK(addTuned(step, kernel.function(), choice, backend, into));
      if (choice.symbols.empty())
        return {};
    }
  for (const GuardedSchedule &choice : backend.defaultSchedules(kernel))
    TW_CHECK(addAlternative(step, kernel, choice, backend, into));
  return {};
}

} // namespace

Result<std::optional<Schedule>> givenScheduleOf(const kernel::Kernel &kernel,
                                                const ScheduleSet &given) {
  if (given.contains(kernel.space().kernel))
    return given.at(kernel.space().kernel);
  if (given.contains("") && !kernel.function()->hasAttr(graph::kAuxiliaryAttr))
    return given.at("");
  const auto json = kernel.function()->getAttrOfType<StringAttr>(kernel::kScheduleAttr);
  if (!json)
    return std::nullopt;
  TW_TRY(ScheduleSet own, parseSchedules(json.getValue(), ""));
  return own[""];
}

Result<TileStage> tileKernels(ModuleOp outlined, const Backend &backend, const ScheduleSet &given,
                              const TunedChoices &tuned) {
  TileStage stage{ModuleOp::create(outlined.getLoc())};
  llvm::StringMap<size_t> firstSteps; // by the kernel's text and its given schedule
  for (const func::FuncOp function : kernel::kernelsOf(outlined)) {
    const kernel::Kernel kernel(function);
    TW_TRY(const std::optional<Schedule> schedule, givenScheduleOf(kernel, given));
    const auto [first, isNew] = firstSteps.try_emplace(
        kernel::namelessText(function) + (schedule ? toJson(*schedule) : ""), stage.steps.size());
    TiledStep &step = stage.steps.emplace_back(kernel.space());
    if (isNew)
      TW_CHECK(addAlternatives(step, kernel, backend, schedule, tuned, *stage.module));
    else
      step.alternatives = stage.steps[first->second].alternatives;
  }
  TW_CHECK(captureDiagnostics(outlined.getContext(), ErrorKind::Internal,
                              [&] { return verify(*stage.module); }));
  return stage;
}

} // namespace tw
