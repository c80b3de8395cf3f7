#include "tune/LoneKernel.h"

#include "compiler/Variant.h"
#include "graph/Diagnostics.h"
#include "graph/KernelConstants.h"
#include "graph/fusion/Outlining.h"
#include "reference/Reference.h"
#include "reference/ScalarOps.h"
#include "support/ArrayWalk.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Parser/Parser.h"

#include <cstring>
#include <random>

using namespace mlir;

namespace tw::tune {
namespace {

constexpr int64_t kMarginBytes = 256;
constexpr int64_t kUnitStride = 1;

/// Negative inputs would fill its result with NaN, in which no mistake shows.
bool needsPositiveInputs(func::FuncOp kernel) {
  return llvm::any_of(kernel.front(), llvm::IsaPred<math::LogOp, math::Log2Op, math::Log10Op,
                                                    math::SqrtOp, math::RsqrtOp, math::PowFOp>);
}

/// Whether all floats are to be negative, or all positive. Zeros that leak from a tile's padding
/// then show in a maximum or a minimum.
std::optional<bool> signFor(const kernel::Kernel &kernel) {
  if (needsPositiveInputs(kernel.function()))
    return false;
  if (kernel.reduces().size() != 1 || kernel.innerDot())
    return std::nullopt;
  const kernel::Combiner combiner = kernel::ReduceOp(kernel.reduces().front()).getCombiner();
  if (combiner != kernel::Combiner::Max && combiner != kernel::Combiner::Min)
    return std::nullopt;
  return combiner == kernel::Combiner::Max;
}

void setSigns(const ArrayView &floats, bool isNegative) {
  const int last = bytesOf(floats.type) - 1;
  const std::byte sign{0x80};
  forEachElement(floats, [&](std::byte *element) {
    element[last] = isNegative ? element[last] | sign : element[last] & ~sign;
  });
}

/// The length of the axis that a gather's condition keeps its index within.
std::optional<int64_t> lengthCheckedBy(Value condition) {
  auto check = condition.getDefiningOp<arith::CmpIOp>();
  auto length = check ? check.getRhs().getDefiningOp<kernel::IndexOp>() : nullptr;
  return length ? length.getAt().getSizes().back().constant() : std::nullopt;
}

/// How many values, from 0 on, a read's integers can take. Empty if they are plain numbers.
std::optional<int64_t> choicesFor(kernel::ReadOp read, const kernel::Kernel &kernel) {
  const auto givesBool = [](Operation *user) {
    return user->getNumResults() == 1 && user->getResult(0).getType().isInteger(1);
  };
  if (read.getType().isInteger(8) && llvm::any_of(read->getUsers(), givesBool))
    return 2; // Bools lie in memory as bytes.
  std::optional<int64_t> choices;
  for (kernel::ReadOp gather : kernel.reads())
    if (gather.getShift() && kernel::formulaOf(gather.getShift()).contains(read))
      for (const Value condition : gather.getConditions())
        if (const std::optional<int64_t> length = lengthCheckedBy(condition))
          choices = std::min(choices.value_or(*length), *length);
  return choices;
}

/// Indices reach all of their axis, so that a gather meets the caches as it will in use. Numbers
/// take all values of a byte, so that signs and saturation show.
void fillWithIntegers(const ArrayView &integers, const kernel::Kernel &kernel, size_t index) {
  std::optional<int64_t> choices;
  for (kernel::ReadOp read : kernel.reads())
    if (read.getBuffer() == kernel.function().getArgument(index) && !choices)
      choices = choicesFor(read, kernel);
  const int bytes = bytesOf(integers.type);
  std::uniform_int_distribution<int64_t> draw(
      choices ? 0 : INT8_MIN,
      choices ? std::clamp<int64_t>(*choices - 1, 0, llvm::maxIntN(8 * bytes)) : INT8_MAX);
  std::mt19937_64 engine(index + 1);
  forEachElement(integers, [&](std::byte *element) {
    const int64_t value = draw(engine);
    std::memcpy(element, &value, bytes);
  });
}

} // namespace

runtime::TimedArray Buffer::array() const {
  return {{origin, type, shape, strides}, shape.empty() ? std::span<std::byte>() : memory};
}

Result<std::unique_ptr<LoneKernel>> LoneKernel::of(const Task &task) {
  std::unique_ptr<LoneKernel> lone(new LoneKernel);
  lone->source = task;
  lone->context = graph::createContext();
  TW_CHECK(captureDiagnostics(lone->context.get(), ErrorKind::Internal, [&] {
    lone->module = parseSourceString<ModuleOp>(task.kernel, lone->context.get());
    return success(static_cast<bool>(lone->module));
  }));
  lone->parsed.emplace(kernel::kernelsOf(*lone->module).front());
  return lone;
}

size_t LoneKernel::resultIndex() const {
  return cast<BlockArgument>(kernel().write().getBuffer()).getArgNumber();
}

bool LoneKernel::isPassed(size_t index) const {
  return index != resultIndex() && !kernel().function().getArgAttr(index, kernel::kConstantAttr);
}

Parameter LoneKernel::parameterFor(size_t index) const {
  func::FuncOp function = kernel().function();
  const Type type = function.getArgumentTypes()[index];
  Parameter parameter{.type = *reference::elementTypeOf(getElementTypeOrSelf(type)),
                      .isScalar = !isa<MemRefType>(type)};
  if (parameter.isScalar)
    return parameter;
  parameter.shape = {source.buffers[index].first + source.buffers[index].count};
  parameter.strides = {1};
  parameter.alignment =
      function.getArgAttrOfType<IntegerAttr>(index, kernel::kAlignmentAttr).getInt();
  return parameter;
}

Result<Buffer> LoneKernel::makeBuffer(size_t index) const {
  const Parameter parameter = parameterFor(index);
  const BufferRange range = parameter.isScalar ? BufferRange{0, 1} : source.buffers[index];
  const int64_t bytes = bytesOf(parameter.type);
  const int64_t margin = index == resultIndex() ? kMarginBytes : 0;
  const int64_t before = margin - range.first * bytes;
  const int64_t count = range.count + 2 * margin / bytes;
  // Large host arrays tend to start 16 bytes into a cache line. A GPU's allocator aligns them well.
  const bool isShifted = range.isArgument && isPassed(index) &&
                         (source.device == "cpu" || parameter.alignment < kVectorAlignment);
  const int64_t origin =
      roundUp(before, runtime::kBufferAlignment) + (isShifted ? parameter.alignment : 0);

  Buffer buffer{.type = parameter.type};
  TW_CHECK(buffer.storage.reserve(origin + count * bytes + 1));
  buffer.origin = buffer.storage.data() + origin;
  buffer.memory = {buffer.origin - before, static_cast<size_t>(count * bytes)};
  if (!parameter.isScalar) {
    buffer.shape = {range.first + range.count};
    buffer.strides = {1};
  }
  const ArrayView whole{buffer.memory.data(), buffer.type, {&count, 1}, {&kUnitStride, 1}};
  if (index == resultIndex()) {
    reference::poison(whole);
    return buffer;
  }
  if (isFloat(buffer.type) || buffer.type == ElementType::Bool)
    reference::fillRandom(whole, index + 1);
  else
    fillWithIntegers(whole, kernel(), index);
  if (const std::optional<bool> isNegative = signFor(kernel()); isNegative && isFloat(buffer.type))
    setSigns(whole, *isNegative);
  return buffer;
}

Status LoneKernel::addHost() {
  func::FuncOp callee = kernel().function();
  ImplicitLocOpBuilder builder(callee.getLoc(), context.get());
  builder.setInsertionPointToEnd(module->getBody());
  auto host = func::FuncOp::create(builder, graph::kHostFunction, builder.getFunctionType({}, {}));
  builder.setInsertionPointToEnd(host.addEntryBlock());
  const auto addArgument = [&](Type type) { return host.front().addArgument(type, host.getLoc()); };

  signature = {.name = "kernel", .results = {parameterFor(resultIndex())}};
  SmallVector<Value> operands(callee.getNumArguments());
  for (auto [index, type] : llvm::enumerate(callee.getArgumentTypes())) {
    if (isPassed(index)) {
      signature->arguments.push_back(parameterFor(index));
      operands[index] = addArgument(type);
    } else if (index != resultIndex()) {
      TW_TRY(const Buffer buffer, makeBuffer(index));
      const ArrayRef bytes(reinterpret_cast<const char *>(buffer.origin), buffer.memory.size());
      const auto tensor = RankedTensorType::get(buffer.shape, getElementTypeOrSelf(type));
      operands[index] = kernel::ConstantOp::create(
          builder, type, DenseElementsAttr::getFromRawBuffer(tensor, bytes));
    }
  }
  operands[resultIndex()] = addArgument(callee.getArgumentTypes()[resultIndex()]);
  host.setType(builder.getFunctionType(host.front().getArgumentTypes(), {}));
  func::CallOp::create(builder, callee, operands);
  func::ReturnOp::create(builder);
  return {};
}

Result<std::unique_ptr<Backend>> LoneKernel::backendFor(const Target &target) const {
  return createBackend(target, {.allowTf32 = source.allowTf32, .threads = source.threads});
}

Result<std::string> LoneKernel::compile(const Candidate &candidate) {
  if (!signature)
    TW_CHECK(addHost());
  TW_TRY(const Target target, Target::parse(candidate.target));
  TW_TRY(const auto backend, backendFor(target));
  ScheduleSet schedules;
  if (!candidate.schedule.empty()) {
    TW_TRY(ScheduleSet parsed, parseSchedules(candidate.schedule, "<candidate>"));
    schedules[kernel().space().kernel] = parsed[""];
  }
  return compileAlone(*module, *signature, target, *backend, schedules)
      .map(&runtime::Module::bytes);
}

} // namespace tw::tune
