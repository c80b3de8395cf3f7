#include "compiler/Variant.h"

#include "compiler/MemoryPlan.h"
#include "graph/HostCalls.h"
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
class Unit {
public:
  explicit Unit(const Backend *backend) : backend(backend) {}

  /// Its operands are left to the caller. A new function gets its programs, which may give it
  /// further symbols to take.
  Status add(const TiledKernel &kernel, format::LaunchT &launch) {
    const auto [number, isNew] = numbers.try_emplace(kernel.function, functions.size());
    if (isNew) {
      TW_CHECK(backend->arrangePrograms(kernel));
      programs.push_back(tile::assignPrograms(kernel.function).str());
      functions.push_back(kernel);
    }
    launch.symbol = func::FuncOp(kernel.function).getName();
    launch.programs = programs[number->second];
    launches.emplace_back(&launch, number->second);
    return {};
  }

  /// `into` is a variant or a binary.
  Status generate(ModuleOp module, CodeForm form, auto &into) const {
    if (functions.empty())
      return {};
    TW_TRY(const GeneratedCode generated, backend->generate(module, functions, form));
    into.code.assign(generated.code.begin(), generated.code.end());
    into.portable_code.assign(generated.portableCode.begin(), generated.portableCode.end());
    into.tile_bytecode.assign(generated.tileBytecode.begin(), generated.tileBytecode.end());
    for (const auto &[launch, number] : launches)
      describeNeeds(*launch, generated.launches[number]);
    return {};
  }

  /// Takes the functions out of their module, and compiles them into a binary of their own.
  Status generateApart(format::ModuleT &into, const std::string &target, CodeForm form) const {
    if (functions.empty())
      return {};
    OwningOpRef<ModuleOp> module = ModuleOp::create(functions.front().function->getLoc());
    for (const TiledKernel &kernel : functions)
      kernel.function->moveBefore(module->getBody(), module->getBody()->end());
    for (format::LaunchT *launch : llvm::make_first_range(launches))
      launch->binary = std::ssize(into.binaries);
    format::BinaryT &binary = append(into.binaries);
    binary.name = "tuned";
    binary.target = target;
    return generate(*module, form, binary);
  }

private:
  const Backend *backend;
  std::vector<TiledKernel> functions;
  std::vector<std::string> programs; // of each
  DenseMap<Operation *, size_t> numbers;
  std::vector<std::pair<format::LaunchT *, size_t>> launches; // with their functions' numbers
};

} // namespace

Result<format::VariantT *> addVariant(ModuleDraft &module, ModuleOp outlined,
                                      const Backend &backend, const ScheduleSet &schedules,
                                      CodeForm form, const VariantTuning &tuning) {
  TW_TRY(const TileStage tiled, tileKernels(outlined, backend, schedules, tuning.choices));
  func::FuncOp host = graph::hostOf(outlined);
  format::FunctionT &function = *module.tables.functions.back();
  Shape privateBytes;
  llvm::append_range(privateBytes, llvm::map_range(tiled.steps, privateBytesOf));
  MemoryPlan memory(host, function.signature->arguments.size(), privateBytes);
  format::VariantT &variant = append(function.variants);

  Unit own(&backend);
  Unit guest(tuning.guest);
  for (auto [number, source, call] : llvm::enumerate(tiled.steps, host.getOps<func::CallOp>())) {
    format::StepT &step = append(variant.steps, describeStep(source.space));
    for (const TiledAlternative &given : source.alternatives) {
      format::AlternativeT &alternative = append(step.alternatives);
      alternative.schedule = toJson(given.choice.schedule);
      for (const Guard &guard : given.choice.guards)
        alternative.guards.push_back(runtime::toFormat(guard));
      for (TiledKernel kernel : given.launches) {
        format::LaunchT &launch = append(alternative.launches);
        TW_CHECK((given.guest != nullptr ? guest : own).add(kernel, launch));
        for (unsigned index = 0; index < kernel.function.getNumArguments(); ++index)
          append(launch.operands, operandFor(kernel.function, index, call, number, memory));
      }
    }
  }
  std::move(memory).moveInto(variant, module);
  TW_CHECK(guest.generateApart(module.tables, tuning.guestTarget, form));
  TW_CHECK(own.generate(*tiled.module, form, variant));
  return &variant;
}

Result<runtime::Module> compileAlone(ModuleOp outlined, const Signature &signature,
                                     const Target &target, const Backend &backend,
                                     const ScheduleSet &schedules) {
  ModuleDraft module;
  module.addFunction(signature);
  TW_TRY(format::VariantT *const variant,
         addVariant(module, outlined, backend, schedules, CodeForm::Binary));
  variant->target = target.str();
  return std::move(module).finish();
}

} // namespace tw
