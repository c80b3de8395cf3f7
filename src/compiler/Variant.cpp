#include "compiler/Variant.h"

#include "compiler/MemoryPlan.h"
#include "graph/Diagnostics.h"
#include "graph/fusion/Outlining.h"
#include "runtime/ModuleWriter.h"

#include "mlir/IR/Verifier.h"

using namespace mlir;

namespace tw {
namespace {

func::FuncOp hostOf(ModuleOp outlined) {
  return outlined.lookupSymbol<func::FuncOp>(graph::kHostFunction);
}

std::unique_ptr<format::LaunchT> launchOf(func::FuncOp function, func::CallOp call, const MemoryPlan &memory) {
  auto launch = std::make_unique<format::LaunchT>();
  launch->symbol = function.getName();
  launch->programs = tile::assignPrograms(function).str();
  for (const Value operand : call.getOperands())
    launch->operands.push_back(std::make_unique<format::OperandT>(memory.operands.at(operand)));
  for (unsigned index = call.getNumOperands(); index < function.getNumArguments(); ++index) {
    auto &operand = launch->operands.emplace_back(std::make_unique<format::OperandT>());
    operand->kind = format::OperandKind::Size;
    const int64_t symbol = function.getArgAttrOfType<IntegerAttr>(index, tile::kSymbolAttr).getInt();
    operand->size = SizeExpr::symbol(static_cast<int>(symbol)).str();
  }
  return launch;
}

std::unique_ptr<format::StepT> stepOf(const kernel::Kernel &kernel) {
  auto step = std::make_unique<format::StepT>();
  step->name = kernel.space().kernel;
  for (const Axis &axis : kernel.axes()) {
    auto &stored = step->axes.emplace_back(std::make_unique<format::AxisT>());
    stored->name = axis.name;
    stored->size = axis.size.str();
  }
  return step;
}

} // namespace

ScheduledKernel scheduleKernel(func::FuncOp function, const Backend &backend, const ScheduleSet &given) {
  const kernel::Kernel kernel(function);
  for (const std::string &name : {kernel.space().kernel, std::string()})
    if (given.contains(name))
      return {kernel, {{.schedule = given.at(name)}}};
  return {kernel, backend.defaultSchedules(kernel)};
}

std::vector<ScheduledKernel> scheduleKernels(ModuleOp outlined, const Backend &backend, const ScheduleSet &given) {
  const SymbolTable symbols(outlined);
  std::vector<ScheduledKernel> kernels;
  for (func::CallOp call : hostOf(outlined).getOps<func::CallOp>())
    kernels.push_back(scheduleKernel(symbols.lookup<func::FuncOp>(call.getCallee()), backend, given));
  return kernels;
}

Result<OwningOpRef<ModuleOp>> tileKernels(ModuleOp outlined, std::span<const ScheduledKernel> kernels,
                                          const Backend &backend) {
  OwningOpRef<ModuleOp> tiled = ModuleOp::create(outlined.getLoc());
  for (const ScheduledKernel &scheduled : kernels)
    for (auto [index, alternative] : llvm::enumerate(scheduled.alternatives)) {
      const std::string &kernel = scheduled.kernel.space().kernel;
      const std::string name = alternative.guards.empty() ? kernel : fmt::format("{}_case{}", kernel, index);
      TW_CHECK(tile::tileKernel(scheduled.kernel, alternative.schedule, alternative.guards,
                                backend.tilingPolicy(), name, *tiled));
    }
  TW_CHECK(captureDiagnostics(outlined.getContext(), ErrorKind::Internal, [&] { return verify(*tiled); }));
  return tiled;
}

Result<std::unique_ptr<format::VariantT>>
compileVariant(ModuleOp outlined, size_t argumentCount, std::span<const ScheduledKernel> kernels,
               const Backend &backend, CodeForm form) {
  TW_TRY(const OwningOpRef<ModuleOp> tiled, tileKernels(outlined, kernels, backend));
  MemoryPlan memory = planMemory(hostOf(outlined), argumentCount);
  auto variant = std::make_unique<format::VariantT>();
  variant->constants = std::move(memory.constants);
  variant->workspace_bytes = memory.workspaceBytes.str();

  std::vector<TiledKernel> functions;
  std::vector<format::LaunchT *> launches;
  auto next = ModuleOp(*tiled).getOps<func::FuncOp>().begin();
  for (auto [scheduled, call] : llvm::zip(kernels, hostOf(outlined).getOps<func::CallOp>())) {
    auto &step = variant->steps.emplace_back(stepOf(scheduled.kernel));
    for (const GuardedSchedule &choice : scheduled.alternatives) {
      auto &alternative = step->alternatives.emplace_back(std::make_unique<format::AlternativeT>());
      alternative->schedule = toJson(choice.schedule);
      for (const Guard &guard : choice.guards)
        alternative->guards.push_back(runtime::toFormat(guard));
      functions.push_back({*next++, &choice.schedule});
      alternative->launches.push_back(launchOf(functions.back().function, call, memory));
      launches.push_back(alternative->launches.back().get());
    }
  }
  if (functions.empty())
    return variant;

  TW_TRY(const GeneratedCode generated, backend.generate(*tiled, functions, form));
  variant->code.assign(generated.code.begin(), generated.code.end());
  variant->portable_code.assign(generated.portableCode.begin(), generated.portableCode.end());
  for (auto [launch, needs] : llvm::zip(launches, generated.launches)) {
    launch->scratch_bytes = needs.scratchBytes;
    launch->threads = needs.threads;
  }
  return variant;
}

} // namespace tw
