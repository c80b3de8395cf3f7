#include "compiler/Folding.h"

#include "compiler/MemoryPlan.h"
#include "compiler/Variant.h"
#include "graph/KernelConstants.h"
#include "graph/fusion/Outlining.h"
#include "runtime/Executable.h"
#include "runtime/ModuleWriter.h"

#include "mlir/IR/IRMapping.h"

using namespace mlir;

namespace tw {
namespace {

/// A folded constant may take this many times the bytes that it comes from, and a few more.
constexpr int64_t kMostGrowth = 2;
constexpr int64_t kFreeBytes = 16 << 10;
constexpr int64_t kMostBytes = int64_t{1} << 30;
constexpr int64_t kMostIterations = int64_t{1} << 33;

/// A call of a kernel in the host function.
struct Step {
  func::CallOp call;
  func::FuncOp kernel;
  Value output;
  SmallVector<Value> inputs;
};

std::vector<Step> stepsOf(ModuleOp outlined, func::FuncOp host) {
  const SymbolTable kernels(outlined);
  std::vector<Step> steps;
  for (auto call : host.getOps<func::CallOp>()) {
    auto function = kernels.lookup<func::FuncOp>(call.getCallee());
    kernel::WriteOp write = *function.getOps<kernel::WriteOp>().begin();
    const Value output = call.getOperand(cast<BlockArgument>(write.getBuffer()).getArgNumber());
    steps.push_back(
        {call, function, output,
         llvm::filter_to_vector(call.getOperands(), [&](Value it) { return it != output; })});
  }
  return steps;
}

bool isFault(Value buffer) { return buffer.getDefiningOp<kernel::FaultOp>(); }

/// Of a buffer that kernels write, unless it cannot become a constant.
std::optional<int64_t> fixedBytesOf(Value buffer) {
  if (auto temporary = buffer.getDefiningOp<kernel::TemporaryOp>())
    return bytesOf(temporary).constant();
  return isFault(buffer) ? std::optional<int64_t>(sizeof(int32_t)) : std::nullopt;
}

bool canRunAhead(const Step &step) {
  const auto isFixed = [](graph::SizesAttr sizes) {
    return llvm::all_of(sizes.getSizes(), [](const SizeExpr &size) { return size.constant(); })
               ? WalkResult::advance()
               : WalkResult::interrupt();
  };
  const auto hasFixedSizes = [&](Operation *op) { return op->getAttrDictionary().walk(isFixed); };
  const auto sizes = step.kernel->getAttrOfType<graph::SizesAttr>(kernel::kSizesAttr);
  return !step.kernel->hasAttr(kernel::kScheduleAttr) &&
         fixedBytesOf(step.output).value_or(INT64_MAX) <= kMostBytes &&
         !step.kernel->walk(hasFixedSizes).wasInterrupted() &&
         *elementCount(sizes.getSizes()).constant() <= kMostIterations;
}

/// The buffers whose contents can be known now, each with the bytes of constants that it stands
/// for.
using Known = DenseMap<Value, int64_t>;

Known findKnown(func::FuncOp host, ArrayRef<Step> steps) {
  Known known;
  for (auto constant : host.getOps<kernel::ConstantOp>())
    known[constant] = constant.getData().getNumElements() *
                      graph::storageBytes(constant.getType().getElementType());
  DenseSet<Value> unknown; // The parts of a concatenation are written one by one.
  for (const Step &step : steps) {
    if (unknown.contains(step.output) ||
        !llvm::all_of(step.inputs, [&](Value input) { return known.contains(input); }) ||
        !canRunAhead(step)) {
      unknown.insert(step.output);
      known.erase(step.output);
      continue;
    }
    int64_t bytes = known.lookup(step.output);
    for (const Value input : step.inputs)
      bytes += known.lookup(input);
    known[step.output] = std::min(bytes, *fixedBytesOf(step.output));
  }
  return known;
}

/// The buffers to compute now: the faults, and what the steps that stay for each call read.
SetVector<Value> chooseFolded(ArrayRef<Step> steps, const Known &known) {
  SetVector<Value> folded;
  DenseSet<Value> read;
  for (const Step &step : llvm::reverse(steps)) {
    if (known.contains(step.output)) {
      if (!read.contains(step.output) && !isFault(step.output))
        continue;
      if (*fixedBytesOf(step.output) <= kMostGrowth * known.at(step.output) + kFreeBytes) {
        folded.insert(step.output);
        continue;
      }
    }
    read.insert_range(step.inputs);
  }
  return folded;
}

/// Erases the steps that `isKept` refuses or that nothing needs, and the buffers that are left
/// over.
void prune(func::FuncOp host, ArrayRef<Step> steps, llvm::function_ref<bool(const Step &)> isKept) {
  DenseSet<Value> read;
  for (Step step : llvm::reverse(steps)) {
    if (isKept(step) &&
        (read.contains(step.output) || !step.output.getDefiningOp<kernel::TemporaryOp>())) {
      read.insert_range(step.inputs);
    } else {
      step.call.erase();
      step.kernel.erase();
    }
  }
  for (Operation &op : llvm::make_early_inc_range(host.front()))
    if (op.getNumResults() == 1 && op.use_empty())
      op.erase();
}

/// A module whose host function has no arguments, and `wanted` as its results.
OwningOpRef<ModuleOp> moduleFor(ModuleOp outlined, ArrayRef<Value> wanted) {
  IRMapping copies;
  OwningOpRef<ModuleOp> module = cast<ModuleOp>(outlined->clone(copies));
  auto host = module->lookupSymbol<func::FuncOp>(graph::kHostFunction);
  const unsigned count = host.getNumArguments();
  for (const Value buffer : wanted)
    copies.lookup(buffer).replaceAllUsesWith(
        host.front().addArgument(buffer.getType(), buffer.getLoc()));
  prune(host, stepsOf(*module, host), [&](const Step &step) {
    const auto argument = dyn_cast<BlockArgument>(step.output);
    return argument ? argument.getArgNumber() >= count : !isFault(step.output);
  });
  host.front().eraseArguments(0, count);
  host.setType(FunctionType::get(host.getContext(), host.front().getArgumentTypes(), {}));
  return module;
}

using Contents = std::vector<std::vector<char>>;

Result<Contents> compute(ModuleOp outlined, ArrayRef<Value> wanted, runtime::Device &device) {
  Signature signature{.name = "constants"};
  Contents contents;
  std::vector<int64_t> sizes;
  for (const Value buffer : wanted) {
    contents.emplace_back(sizes.emplace_back(*fixedBytesOf(buffer)));
    signature.results.push_back({.type = ElementType::U8, .shape = {sizes.back()}, .strides = {1}});
  }
  constexpr std::array<int64_t, 1> kDense{1};
  std::vector<ArrayView> results;
  for (auto [bytes, size] : llvm::zip(contents, sizes))
    results.push_back({bytes.data(), ElementType::U8, {&size, 1}, kDense});

  // One thread, so that the bits do not depend on how many cores this machine has.
  TW_TRY(const auto backend, createBackend(device.target(), {.threads = 1}));
  format::ModuleT stored;
  auto &function = stored.functions.emplace_back(std::make_unique<format::FunctionT>());
  function->signature = runtime::toFormat(signature);
  TW_TRY(function->variants.emplace_back(),
         compileVariant(*moduleFor(outlined, wanted), 0, *backend, {}, CodeForm::Binary));
  function->variants.back()->target = device.target().str();
  TW_TRY(const runtime::Module module,
         runtime::writeModule(std::move(stored)).and_then(runtime::Module::fromBytes));
  TW_TRY(const auto executable, runtime::Executable::load(module.functions().front(), device));
  TW_CHECK(executable->call({}, results));
  return contents;
}

void replaceByConstant(Value buffer, ArrayRef<char> bytes) {
  const Type element = getElementTypeOrSelf(buffer);
  const auto type =
      RankedTensorType::get(std::ssize(bytes) / graph::storageBytes(element), element);
  OpBuilder builder(buffer.getDefiningOp());
  buffer.replaceAllUsesWith(
      kernel::ConstantOp::create(builder, buffer.getLoc(), buffer.getType(),
                                 DenseElementsAttr::getFromRawBuffer(type, bytes)));
}

Status fold(ModuleOp outlined, func::FuncOp host, runtime::Device &device) {
  const std::vector<Step> steps = stepsOf(outlined, host);
  SetVector<Value> folded = chooseFolded(steps, findKnown(host, steps));
  if (folded.empty())
    return {};
  TW_TRY(const Contents contents, compute(outlined, folded.getArrayRef(), device));
  DenseSet<Value> settled;
  for (auto [buffer, bytes] : llvm::zip(folded, contents)) {
    if (!isFault(buffer))
      replaceByConstant(buffer, bytes);
    // A check that fails stays, with the steps that it needs, and fails each call.
    if (!isFault(buffer) || llvm::count(bytes, 0) == std::ssize(bytes))
      settled.insert(buffer);
  }
  prune(host, steps, [&](const Step &step) { return !settled.contains(step.output); });
  return {};
}

} // namespace

Status foldConstants(ModuleOp outlined, size_t argumentCount) {
  auto host = outlined.lookupSymbol<func::FuncOp>(graph::kHostFunction);
  // A machine that cannot run CPU kernels may still compile for others.
  if (const Result<runtime::Device *> device = runtime::openDevice("cpu");
      device && argumentCount > 0)
    TW_CHECK(fold(outlined, host, **device));
  for (Step step : stepsOf(outlined, host))
    for (auto [index, operand] : llvm::enumerate(step.call.getOperands()))
      if (operand.getDefiningOp<kernel::ConstantOp>())
        step.kernel.setArgAttr(index, kernel::kConstantAttr, UnitAttr::get(host.getContext()));
  return {};
}

} // namespace tw
