#include "compiler/handwritten/HostState.h"

#include "compiler/handwritten/SizeArithmetic.h"
#include "graph/Diagnostics.h"
#include "support/SizeBounds.h"

#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;

namespace tw::handwritten {
namespace {

constexpr int64_t kThreadsPerCopy = 256;
constexpr size_t kMostLaunches = 20'000;

Failure dependsOnMemory(std::string_view what) {
  return fail(ErrorKind::Unsupported, "this needs {} that is known when the function is called",
              what)
      .note("it may depend on constants, integer arguments and the sizes of memrefs, but not on "
            "floats or on the contents of memory");
}

Value addParameter(gpu::GPUFuncOp kernel, Type type) {
  std::ignore = kernel.insertArgument(kernel.getNumArguments(), type, {}, kernel.getLoc());
  return kernel.getArguments().back();
}

/// Takes the target, the source and the number of elements.
void writeAssignment(gpu::GPUFuncOp kernel, MemRefType target, Type source) {
  ImplicitLocOpBuilder builder(kernel.getLoc(), kernel.front().getTerminator());
  const Value to = addParameter(kernel, target);
  Value element = addParameter(kernel, source);
  const Value count = addParameter(kernel, builder.getIndexType());
  const Value block = gpu::BlockIdOp::create(builder, gpu::Dimension::x);
  const Value thread = gpu::ThreadIdOp::create(builder, gpu::Dimension::x);
  const Value first = arith::MulIOp::create(
      builder, block, arith::ConstantIndexOp::create(builder, kThreadsPerCopy));
  Value rest = arith::AddIOp::create(builder, first, thread);
  const Value isInside = arith::CmpIOp::create(builder, arith::CmpIPredicate::ult, rest, count);
  builder.setInsertionPointToStart(
      scf::IfOp::create(builder, isInside, /*withElseRegion=*/false).thenBlock());
  SmallVector<Value> indices(target.getRank(), rest);
  for (int64_t dim = target.getRank() - 1; dim > 0; --dim) {
    const Value size = builder.createOrFold<memref::DimOp>(to, dim);
    indices[dim] = arith::RemUIOp::create(builder, rest, size);
    indices[0] = rest = arith::DivUIOp::create(builder, rest, size);
  }
  if (isa<MemRefType>(source))
    element = memref::LoadOp::create(builder, element, indices);
  memref::StoreOp::create(builder, element, to, indices);
}

} // namespace

std::optional<SizeExpr> sizeOf(const HostValue &value) {
  if (const auto *size = std::get_if<SizeExpr>(&value))
    return *size;
  const auto *constant = std::get_if<TypedAttr>(&value);
  const auto integer = constant ? dyn_cast<IntegerAttr>(*constant) : nullptr;
  if (!integer || integer.getValue().getSignificantBits() > 63)
    return std::nullopt;
  return integer.getValue().getSExtValue() * (integer.getType().isInteger(1) ? -1 : 1);
}

int64_t elementBytesOf(MemRefType type) { return DataLayout().getTypeSize(type.getElementType()); }

void HostState::define(Value value, HostValue known) {
  if (const auto *size = std::get_if<SizeExpr>(&known); size && size->constant())
    known = TypedAttr(IntegerAttr::get(value.getType(), *size->constant()));
  values[value] = std::move(known);
  inOpenKernel.erase(value); // in a loop, it had another before
}

Result<SizeExpr> HostState::size(OpFoldResult given) const {
  const std::optional<SizeExpr> known = isa<Value>(given)
                                            ? sizeOf(values.at(cast<Value>(given)))
                                            : sizeOf(cast<TypedAttr>(cast<Attribute>(given)));
  if (!known)
    return dependsOnMemory("a size or a condition");
  return *known;
}

Result<Shape> HostState::sizes(ArrayRef<OpFoldResult> given) const {
  Shape shape;
  for (const OpFoldResult one : given) {
    TW_TRY(shape.emplace_back(), size(one));
  }
  return shape;
}

Result<int64_t> HostState::constant(Value value, std::string_view role) const {
  TW_TRY(const SizeExpr known, size(value));
  if (!known.constant())
    return fail(ErrorKind::Unsupported, "{} must be a constant, but is {}", role,
                known.str(plan.signature.symbols))
        .note("fix it when you compile, as with --dim {}=8",
              plan.signature.symbols[known.symbols().front()]);
  return *known.constant();
}

Result<View> HostState::view(Value value) const {
  if (const auto *known = std::get_if<View>(&values.at(value)))
    return *known;
  return dependsOnMemory("a memref");
}

SizeExpr HostState::addSymbol(std::string name, bool mayBeNegative) {
  const int index = std::ssize(plan.signature.symbols);
  plan.signature.symbols.push_back(std::move(name));
  if (mayBeNegative)
    signedSymbols.insert(index);
  return SizeExpr::symbol(index);
}

bool HostState::isSigned(const SizeExpr &size) const {
  return llvm::any_of(size.symbols(), [&](int symbol) { return signedSymbols.contains(symbol); });
}

bool HostState::isAssured(const Guard &guard) const {
  const SizeExpr slack = guard.right - guard.left;
  return slack == 0 ||
         (guard.kind == Guard::Kind::AtMost && !isSigned(slack) && isAlwaysAtMost(0, slack));
}

Status HostState::require(const Guard &guard) {
  if (isAssured(guard))
    return {};
  const Guard here{guard.kind, guard.left * runsIf, guard.right * runsIf};
  if ((guard.right - guard.left).constant() && runsIf == 1)
    return fail(ErrorKind::Shape, "this requires that {}", guard.str(plan.signature.symbols));
  if (!llvm::is_contained(plan.signature.constraints, here))
    plan.signature.constraints.push_back(here);
  return {};
}

void HostState::setCondition(SizeExpr condition) {
  isSerialKernelOpen &= condition == runsIf;
  runsIf = std::move(condition);
}

Result<View> HostState::allocate(MemRefType type, const Shape &sizes) {
  if (!type.getLayout().isIdentity())
    return fail(ErrorKind::Unsupported, "only a memref of the default layout can be allocated");
  for (const SizeExpr &size : sizes)
    TW_CHECK(require(atMost(0, size)));
  const SizeExpr bytes = elementCount(sizes) * elementBytesOf(type);
  plan.buffers.push_back({.bytes = runsIf == 1 ? bytes : max(bytes, 0)});
  return View{type, plan.buffers.size() - 1, 0, 0, sizes, rowMajorStrides(sizes)};
}

Status HostState::launch(PlannedLaunch launch) {
  if (plan.launches.size() == kMostLaunches)
    return fail(ErrorKind::Unsupported, "the function has more than {} launches", kMostLaunches)
        .note("move the outermost loop to the caller");
  for (HostValue &argument : launch.arguments) {
    TW_TRY(argument, outsideItsKernel(argument));
  }
  launch.grid[0] = launch.grid[0] * runsIf;
  plan.launches.push_back(std::move(launch));
  isSerialKernelOpen = false;
  return {};
}

gpu::GPUFuncOp HostState::createKernel(StringRef name, Location location) {
  OpBuilder builder = OpBuilder::atBlockEnd(hostKernels.getBody());
  auto kernel = gpu::GPUFuncOp::create(builder, location, name, builder.getFunctionType({}, {}));
  kernel->setAttr(gpu::GPUDialect::getKernelFuncAttrName(), builder.getUnitAttr());
  builder.setInsertionPointToEnd(&kernel.front());
  gpu::ReturnOp::create(builder, location);
  return kernel;
}

Status HostState::assign(const View &target, const HostValue &source, Location location) {
  const auto *from = std::get_if<View>(&source);
  for (size_t dim = 0; from != nullptr && dim < from->sizes.size(); ++dim)
    TW_CHECK(require({Guard::Kind::Equal, target.sizes[dim], from->sizes[dim]}));
  gpu::GPUFuncOp kernel = createKernel(from ? "copy" : "fill", location);
  writeAssignment(kernel, target.type, from ? Type(from->type) : target.type.getElementType());
  const SizeExpr elements = elementCount(target.sizes);
  return launch({.kernel = kernel,
                 .location = location,
                 .arguments = {target, source, elements},
                 .grid = {ceilDiv(elements, kThreadsPerCopy), 1, 1},
                 .block = {kThreadsPerCopy, 1, 1}});
}

/// Has the kernel that computed `value` store it.
Result<HostValue> HostState::outsideItsKernel(const HostValue &value) {
  const auto *computed = std::get_if<Computed>(&value);
  if (computed == nullptr)
    return value;
  const Type type = computed->value.getType();
  if (!type.isIntOrIndexOrFloat() && !isa<VectorType>(type))
    return dependsOnMemory("a " + printed(type));
  if (!cells.contains(computed->value)) {
    TW_TRY(const View cell, allocate(MemRefType::get({}, type), {}));
    PlannedLaunch &producer = plan.launches[computed->launch];
    auto kernel = cast<gpu::GPUFuncOp>(producer.kernel);
    OpBuilder builder(kernel.front().getTerminator());
    memref::StoreOp::create(builder, producer.location, computed->value,
                            addParameter(kernel, cell.type));
    producer.arguments.emplace_back(cell);
    cells[computed->value] = cell;
  }
  return Stored{cells.at(computed->value)};
}

Result<Value> HostState::inSerialKernel(Value value, OpBuilder &builder) {
  const HostValue &known = values.at(value);
  if (const auto *computed = std::get_if<Computed>(&known);
      computed && computed->launch + 1 == plan.launches.size())
    return computed->value;
  // Other constants change from one iteration to the next, which should still share a kernel.
  if (matchPattern(value, m_Constant()))
    return builder.clone(*value.getDefiningOp())->getResult(0);
  if (isa<UnrankedMemRefType>(value.getType()))
    return fail(ErrorKind::Unsupported, "this needs a memref that has a rank");
  TW_TRY(HostValue argument, outsideItsKernel(known));
  PlannedLaunch &launch = plan.launches.back();
  launch.arguments.push_back(std::move(argument));
  return addParameter(cast<gpu::GPUFuncOp>(launch.kernel), value.getType());
}

Status HostState::runOnDevice(Operation &op) {
  if (!isSerialKernelOpen) {
    TW_CHECK(launch({createKernel("host_code", op.getLoc()), op.getLoc()}));
    inOpenKernel.clear();
    isSerialKernelOpen = true;
  }
  OpBuilder builder(plan.launches.back().kernel.front().getTerminator());
  SetVector<Value> used(op.operand_begin(), op.operand_end());
  getUsedValuesDefinedAbove(op.getRegions(), used);
  IRMapping mapping; // of this op alone, as it may be copied again
  for (const Value value : used) {
    if (!inOpenKernel.contains(value)) {
      TW_TRY(const Value inside, inSerialKernel(value, builder));
      inOpenKernel.map(value, inside);
    }
    mapping.map(value, inOpenKernel.lookup(value));
  }
  for (auto [result, copy] : llvm::zip(op.getResults(), builder.clone(op, mapping)->getResults()))
    define(result, Computed{plan.launches.size() - 1, copy});
  return {};
}

} // namespace tw::handwritten
