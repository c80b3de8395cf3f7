#include "compiler/Variant.h"

#include "compiler/MemoryPlan.h"
#include "compiler/TileStage.h"
#include "graph/fusion/Outlining.h"
#include "runtime/ModuleWriter.h"

#include <numeric>
#include <set>

using namespace mlir;

namespace tw {
namespace {

template <typename T>
T &append(std::vector<std::unique_ptr<T>> &list, T item = {}) {
  return *list.emplace_back(std::make_unique<T>(std::move(item)));
}

/// Assigns the function's programs, which may give it further symbols to take.
void describeLaunch(format::LaunchT &launch, func::FuncOp function,
                    std::vector<format::OperandT> operands) {
  launch.symbol = function.getName();
  launch.programs = tile::assignPrograms(function).str();
  for (size_t index = operands.size(); index < function.getNumArguments(); ++index) {
    const int64_t symbol =
        function.getArgAttrOfType<IntegerAttr>(index, tile::kSymbolAttr).getInt();
    operands.push_back(
        operandOf(format::OperandKind::Size, 0, SizeExpr::symbol(static_cast<int>(symbol))));
  }
  for (const format::OperandT &operand : operands)
    append(launch.operands, operand);
}

format::StepT describeStep(const IterationSpace &space) {
  format::StepT step;
  step.name = space.kernel;
  for (const Axis &axis : space.axes) {
    format::AxisT &stored = append(step.axes);
    stored.name = axis.name;
    stored.size = axis.size.str();
  }
  return step;
}

} // namespace

Result<std::unique_ptr<format::VariantT>> compileVariant(ModuleOp outlined, size_t argumentCount,
                                                         const Backend &backend,
                                                         const ScheduleSet &schedules,
                                                         CodeForm form) {
  TW_TRY(const TileStage tiled, tileKernels(outlined, backend, schedules));
  auto host = outlined.lookupSymbol<func::FuncOp>(graph::kHostFunction);
  MemoryPlan memory = planMemory(host, argumentCount);
  auto variant = std::make_unique<format::VariantT>();

  std::set<SizeExpr>
      partSizes; // All split reductions take turns in one buffer, after the temporaries.
  std::vector<TiledKernel> functions;
  std::vector<format::LaunchT *> launches;
  for (auto [source, call] : llvm::zip(tiled.steps, host.getOps<func::CallOp>())) {
    format::StepT &step = append(variant->steps, describeStep(source.space));
    for (const TiledAlternative &given : source.alternatives) {
      format::AlternativeT &alternative = append(step.alternatives);
      alternative.schedule = toJson(given.choice.schedule);
      for (const Guard &guard : given.choice.guards)
        alternative.guards.push_back(runtime::toFormat(guard));
      std::vector<format::OperandT> operands;
      for (const Value operand : call.getOperands())
        operands.push_back(memory.operands.at(operand));
      if (given.partsBytes) {
        operands.push_back(operandOf(format::OperandKind::Workspace, 0, memory.workspaceBytes));
        partSizes.insert(*given.partsBytes);
      }
      for (const TiledKernel &kernel : given.launches) {
        functions.push_back(kernel);
        launches.push_back(&append(alternative.launches));
        describeLaunch(*launches.back(), kernel.function, operands);
      }
    }
  }
  variant->constants = std::move(memory.constants);
  variant->faults = std::move(memory.faults);
  // Parts are small, and their sum is a far simpler expression than their maximum.
  variant->workspace_bytes =
      std::accumulate(partSizes.begin(), partSizes.end(), memory.workspaceBytes).str();
  if (functions.empty())
    return variant;

  TW_TRY(const GeneratedCode generated, backend.generate(*tiled.module, functions, form));
  variant->code.assign(generated.code.begin(), generated.code.end());
  variant->portable_code.assign(generated.portableCode.begin(), generated.portableCode.end());
  for (auto [launch, needs] : llvm::zip(launches, generated.launches)) {
    launch->scratch_bytes = needs.scratchBytes;
    launch->threads = needs.threads;
  }
  return variant;
}

} // namespace tw
