#include "compiler/Grids.h"

#include "compiler/TileStage.h"
#include "graph/HostCalls.h"

using namespace mlir;

namespace tw {

Status showGrids(ModuleOp outlined, const Backend &backend, const ScheduleSet &schedules) {
  TW_TRY(const TileStage tiled, tileKernels(outlined, backend, schedules));
  DenseMap<Operation *, SizeExpr> programs;
  for (auto function : ModuleOp(*tiled.module).getOps<func::FuncOp>())
    programs[function] = tile::assignPrograms(function);
  for (auto [step, call] : llvm::zip(tiled.steps, graph::hostOf(outlined).getOps<func::CallOp>()))
    for (auto [launch, name] :
         llvm::zip(step.alternatives.back().launches, std::array{"grid", "total_grid"})) {
      const Shape grid{programs.at(launch.function), 1, 1};
      call->setAttr(name, graph::SizesAttr::get(outlined.getContext(), grid));
    }
  return {};
}

} // namespace tw
