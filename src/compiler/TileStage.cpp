#include "compiler/TileStage.h"

#include "graph/Diagnostics.h"
#include "graph/SplitReduction.h"

#include "mlir/IR/Verifier.h"

using namespace mlir;

namespace tw {
namespace {

Result<std::vector<GuardedSchedule>> schedulesOf(const kernel::Kernel &kernel,
                                                 const Backend &backend, const ScheduleSet &given) {
  for (const std::string &name : {kernel.space().kernel, std::string()})
    if (given.contains(name))
      return std::vector<GuardedSchedule>{{.schedule = given.at(name)}};
  if (auto json = kernel.function()->getAttrOfType<StringAttr>(kernel::kScheduleAttr)) {
    TW_TRY(ScheduleSet own, parseSchedules(json.getValue(), ""));
    return std::vector<GuardedSchedule>{{.schedule = own[""]}};
  }
  return backend.defaultSchedules(kernel);
}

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
    return alternative;
  }
  const kernel::SplitReduction split = kernel::splitReduction(kernel, *loop);
  const kernel::Kernel total(*split.total);
  TW_CHECK(addLaunch(kernel::Kernel(*split.parts), choice.schedule, name));
  TW_CHECK(addLaunch(total, backend.defaultSchedules(total).back().schedule, name + "_total"));
  alternative.partsBytes = split.bufferBytes;
  return alternative;
}

} // namespace

Result<TileStage> tileKernels(ModuleOp outlined, const Backend &backend, const ScheduleSet &given) {
  TileStage stage{ModuleOp::create(outlined.getLoc())};
  for (const func::FuncOp function : outlined.getOps<func::FuncOp>()) {
    if (!function->hasAttr(kernel::kAxesAttr))
      continue;
    const kernel::Kernel kernel(function);
    TiledStep &step = stage.steps.emplace_back(kernel.space());
    TW_TRY(const auto choices, schedulesOf(kernel, backend, given));
    for (const GuardedSchedule &choice : choices) {
      const std::string suffix =
          choice.guards.empty() ? "" : fmt::format("_case{}", step.alternatives.size());
      OwningOpRef<func::FuncOp> rewritten = backend.rewriteFor(choice.schedule, kernel);
      TW_TRY(step.alternatives.emplace_back(),
             tileAlternative(rewritten ? kernel::Kernel(*rewritten) : kernel, choice, backend,
                             step.space.kernel + suffix, *stage.module));
    }
  }
  TW_CHECK(captureDiagnostics(outlined.getContext(), ErrorKind::Internal,
                              [&] { return verify(*stage.module); }));
  return stage;
}

} // namespace tw
