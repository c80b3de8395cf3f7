#include "compiler/Folding.h"

#include "compiler/MemoryPlan.h"
#include "compiler/Variant.h"
#include "graph/HostCalls.h"
#include "graph/KernelConstants.h"
#include "runtime/AlignedBuffer.h"
#include "runtime/Executable.h"

#include "mlir/IR/IRMapping.h"
#include "llvm/Support/Endian.h"

using namespace mlir;

namespace tw {
namespace {

/// A folded constant may take this many times the bytes that it comes from, and a few more.
constexpr int64_t kMostGrowth = 2;
constexpr int64_t kFreeBytes = 16 << 10;
constexpr int64_t kMostBytes = int64_t{1} << 30;
constexpr int64_t kMostIterations = int64_t{1} << 33;

using Step = graph::HostCall;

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
  func::FuncOp host = graph::hostOf(*module);
  const unsigned count = host.getNumArguments();
  for (const Value buffer : wanted)
    copies.lookup(buffer).replaceAllUsesWith(
        host.front().addArgument(buffer.getType(), buffer.getLoc()));
  prune(host, graph::callsOf(*module), [&](const Step &step) {
    const auto argument = dyn_cast<BlockArgument>(step.output);
    return argument ? argument.getArgNumber() >= count : !isFault(step.output);
  });
  host.front().eraseArguments(0, count);
  host.setType(FunctionType::get(host.getContext(), host.front().getArgumentTypes(), {}));
  return module;
}

/// The contents of a buffer.
struct Computed {
  std::shared_ptr<runtime::AlignedBuffer> memory = std::make_shared<runtime::AlignedBuffer>();
  MutableArrayRef<char> bytes;
};

Result<std::vector<Computed>> compute(ModuleOp outlined, ArrayRef<Value> wanted,
                                      runtime::Device &device) {
  std::vector<Computed> computed(wanted.size());
  const auto sizes = llvm::map_to_vector(wanted, [](Value it) { return *fixedBytesOf(it); });
  constexpr std::array<int64_t, 1> kDense{1};
  Signature signature{.name = "constants"};
  std::vector<ArrayView> results;
  for (auto [each, size] : llvm::zip(computed, sizes)) {
    TW_CHECK(each.memory->reserve(size));
    each.bytes = MutableArrayRef(reinterpret_cast<char *>(each.memory->data()), size);
    llvm::fill(each.bytes, 0); // as a fault's word has to start
    signature.results.push_back({.type = ElementType::U8, .shape = {size}, .strides = {1}});
    results.push_back({each.bytes.data(), ElementType::U8, {&size, 1}, kDense});
  }

  // One thread, so that the bits do not depend on how many cores this machine has.
  TW_TRY(const auto backend, createBackend(device.target(), {.threads = 1}));
  TW_TRY(const runtime::Module module,
         compileAlone(*moduleFor(outlined, wanted), signature, device.target(), *backend));
  TW_TRY(const auto executable, runtime::Executable::load(module.functions().front(), device));
  TW_CHECK(executable->call({}, results));
  return computed;
}

void replaceByConstant(Value buffer, Computed contents, graph::TemporaryData &data) {
  const Type element = getElementTypeOrSelf(buffer);
  const auto type =
      RankedTensorType::get(std::ssize(contents.bytes) / graph::storageBytes(element), element);
  OpBuilder builder(buffer.getDefiningOp());
  buffer.replaceAllUsesWith(kernel::ConstantOp::create(
      builder, buffer.getLoc(), buffer.getType(),
      data.add(graph::dataAttribute(type, contents.bytes, std::move(contents.memory)))));
}

Status fold(ModuleOp outlined, runtime::Device &device, graph::TemporaryData &data) {
  const func::FuncOp host = graph::hostOf(outlined);
  const std::vector<Step> steps = graph::callsOf(outlined);
  SetVector<Value> folded = chooseFolded(steps, findKnown(host, steps));
  if (folded.empty())
    return {};
  TW_TRY(std::vector<Computed> computed, compute(outlined, folded.getArrayRef(), device));
  DenseSet<Value> settled;
  for (auto [buffer, each] : llvm::zip(folded, computed)) {
    if (!isFault(buffer))
      replaceByConstant(buffer, {std::move(each.memory), each.bytes}, data);
    // A check that fails stays, with the steps that it needs, and fails each call.
    if (!isFault(buffer) || llvm::count(each.bytes, 0) == std::ssize(each.bytes))
      settled.insert(buffer);
  }
  prune(host, steps, [&](const Step &step) { return !settled.contains(step.output); });
  return {};
}

bool isFiniteF32(ElementsAttr data) {
  if (!data.getElementType().isF32())
    return false;
  const graph::ConstantBytes bytes(data);
  const ArrayRef<uint8_t> all = bytes.get();
  bool isFinite = true;
  for (size_t place = 0; place < all.size(); place += sizeof(float))
    isFinite &=
        std::isfinite(llvm::support::endian::read<float>(&all[place], llvm::endianness::native));
  return isFinite;
}

void markConstants(Step step) {
  const UnitAttr mark = UnitAttr::get(step.kernel.getContext());
  const bool mayPad = !step.kernel.getOps<kernel::WithinOp>().empty();
  for (auto [index, operand] : llvm::enumerate(step.call.getOperands()))
    if (auto constant = operand.getDefiningOp<kernel::ConstantOp>()) {
      step.kernel.setArgAttr(index, kernel::kConstantAttr, mark);
      if (mayPad && isFiniteF32(constant.getData()))
        step.kernel.setArgAttr(index, kernel::kFiniteAttr, mark);
    }
}

} // namespace

Result<graph::TemporaryData> foldConstants(ModuleOp outlined, size_t argumentCount) {
  graph::TemporaryData data;
  // A machine that cannot run CPU kernels may still compile for others.
  if (const Result<runtime::Device *> device = runtime::openDevice("cpu");
      device && argumentCount > 0)
    TW_CHECK(fold(outlined, **device, data));
  llvm::for_each(graph::callsOf(outlined), markConstants);
  return data;
}

} // namespace tw
