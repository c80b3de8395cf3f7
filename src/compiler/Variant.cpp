#include "compiler/Variant.h"

#include "compiler/MemoryPlan.h"
#include "graph/fusion/Outlining.h"
#include "runtime/ModuleWriter.h"

using namespace mlir;

namespace tw {
namespace {

template <typename T>
T &append(std::vector<std::unique_ptr<T>> &list, T item = {}) {
  return *list.emplace_back(std::make_unique<T>(std::move(item)));
}

/// `size` wherever `guards` hold. Where they do not, it need not grow with the symbols they bound.
SizeExpr boundedBy(const SizeExpr &size, std::span<const Guard> guards) {
  const std::vector<int> symbols = size.symbols();
  Shape values(symbols.empty() ? 0 : symbols.back() + 1);
  for (const int symbol : symbols) {
    values[symbol] = SizeExpr::symbol(symbol);
    for (const Guard &guard : guards)
      if (guard.kind != Guard::Kind::MultipleOf && guard.left.asSymbol() == symbol)
        values[symbol] = min(values[symbol], guard.right);
  }
  return size.substitute(values);
}

/// For the parts of a split reduction, whichever alternative runs.
SizeExpr privateBytesOf(const TiledStep &step) {
  std::optional<SizeExpr> most;
  for (const TiledAlternative &alternative : step.alternatives)
    if (alternative.partsBytes) {
      const SizeExpr bytes = boundedBy(*alternative.partsBytes, alternative.choice.guards);
      most = max(most.value_or(bytes), bytes);
    }
  return most.value_or(0);
}

/// A tile function takes the kernel's operands, then any parts, then symbols and packed constants.
format::OperandT operandFor(func::FuncOp function, unsigned index, func::CallOp call, size_t step,
                            MemoryPlan &memory) {
  using Kind = format::OperandKind;
  if (function.getArgument(index).use_empty()) // such as a constant that is read only packed
    return operandOf(Kind::Size, 0, 0);
  if (index < call.getNumOperands())
    return memory.placeOf(call.getOperand(index));
  if (const auto symbol = function.getArgAttrOfType<IntegerAttr>(index, tile::kSymbolAttr))
    return operandOf(Kind::Size, 0, SizeExpr::symbol(static_cast<int>(symbol.getInt())));
  if (const std::optional<tile::PackedConstant> packed = tile::packedConstantOf(function, index))
    return memory.placeOf(call.getOperand(packed->source), packed->layout);
  return memory.privatePlaceOf(step);
}

/// Assigns the function's programs, which may give it further symbols to take.
format::LaunchT describeLaunch(func::FuncOp function, func::CallOp call, size_t step,
                               MemoryPlan &memory) {
  format::LaunchT launch;
  launch.symbol = function.getName();
  launch.programs = tile::assignPrograms(function).str();
  for (unsigned index = 0; index < function.getNumArguments(); ++index)
    append(launch.operands, operandFor(function, index, call, step, memory));
  return launch;
}

void describeNeeds(format::LaunchT &launch, const LaunchNeeds &needs) {
  launch.scratch_bytes = needs.scratchBytes;
  launch.threads = needs.threads;
  launch.resident_cluster = needs.residentCluster;
  if (needs.residentCluster > 0)
    append(launch.operands, operandOf(format::OperandKind::Size, 0, {})).size = launch.programs;
  for (const runtime::TensorMap &map : needs.tensorMaps)
    launch.tensor_maps.push_back(runtime::toFormat(map));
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

/// The tile functions that one back end compiles, and their launches.
struct Unit {
  std::vector<TiledKernel> functions;
  std::vector<format::LaunchT *> launches;

  /// `into` is a variant or a binary.
  Status generate(ModuleOp module, const Backend &backend, CodeForm form, auto &into) const {
    TW_TRY(const GeneratedCode generated, backend.generate(module, functions, form));
    into.code.assign(generated.code.begin(), generated.code.end());
    into.portable_code.assign(generated.portableCode.begin(), generated.portableCode.end());
    into.tile_bytecode.assign(generated.tileBytecode.begin(), generated.tileBytecode.end());
    for (auto [launch, needs] : llvm::zip(launches, generated.launches))
      describeNeeds(*launch, needs);
    return {};
  }
};

Status generateGuest(const Unit &unit, const VariantTuning &tuning, CodeForm form) {
  if (unit.functions.empty())
    return {};
  OwningOpRef<ModuleOp> module = ModuleOp::create(unit.functions.front().function->getLoc());
  for (auto [kernel, launch] : llvm::zip(unit.functions, unit.launches)) {
    kernel.function->moveBefore(module->getBody(), module->getBody()->end());
    launch->binary = std::ssize(tuning.module->binaries);
  }
  format::BinaryT &binary = append(tuning.module->binaries);
  binary.name = "tuned";
  binary.target = tuning.guestTarget;
  return unit.generate(*module, *tuning.guest, form, binary);
}

} // namespace

Result<std::unique_ptr<format::VariantT>>
compileVariant(ModuleOp outlined, size_t argumentCount, const Backend &backend,
               const ScheduleSet &schedules, CodeForm form, const VariantTuning &tuning) {
  TW_TRY(const TileStage tiled, tileKernels(outlined, backend, schedules, tuning.choices));
  auto host = outlined.lookupSymbol<func::FuncOp>(graph::kHostFunction);
  Shape privateBytes;
  llvm::append_range(privateBytes, llvm::map_range(tiled.steps, privateBytesOf));
  MemoryPlan memory(host, argumentCount, privateBytes);
  auto variant = std::make_unique<format::VariantT>();

  Unit own;
  Unit guest;
  for (auto [number, source, call] : llvm::enumerate(tiled.steps, host.getOps<func::CallOp>())) {
    format::StepT &step = append(variant->steps, describeStep(source.space));
    for (const TiledAlternative &given : source.alternatives) {
      format::AlternativeT &alternative = append(step.alternatives);
      alternative.schedule = toJson(given.choice.schedule);
      for (const Guard &guard : given.choice.guards)
        alternative.guards.push_back(runtime::toFormat(guard));
      Unit &unit = given.guest != nullptr ? guest : own;
      for (const TiledKernel &kernel : given.launches) {
        TW_CHECK((given.guest != nullptr ? *given.guest : backend).arrangePrograms(kernel));
        unit.functions.push_back(kernel);
        unit.launches.push_back(
            &append(alternative.launches, describeLaunch(kernel.function, call, number, memory)));
      }
    }
  }
  std::move(memory).moveInto(*variant);
  TW_CHECK(generateGuest(guest, tuning, form));
  if (!own.functions.empty())
    TW_CHECK(own.generate(*tiled.module, backend, form, *variant));
  return variant;
}

} // namespace tw
