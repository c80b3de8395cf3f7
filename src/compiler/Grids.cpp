#include "compiler/Grids.h"

#include "compiler/TileStage.h"
#include "graph/fusion/Outlining.h"

using namespace mlir;

namespace tw {

Status showGrids(ModuleOp outlined, const Backend &backend, const ScheduleSet &schedules) {
  TW_TRY(const TileStage tiled, tileKernels(outlined, backend, schedules));
  auto host = outlined.lookupSymbol<func::FuncOp>(graph::kHostFunction);
  for (auto [step, call] : llvm::zip(tiled.steps, host.getOps<func::CallOp>()))
    for (auto [launch, name] :
         llvm::zip(step.alternatives.back().launches, std::array{"grid", "total_grid"})) {
      const Shape grid{tile::assignPrograms(launch.function), 1, 1};
      call->setAttr(name, graph::SizesAttr::get(outlined.getContext(), grid));
    }
  return {};
}

} // namespace tw
