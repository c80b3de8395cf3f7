#include "compiler/handwritten/HostSignature.h"

#include "compiler/handwritten/SizeArithmetic.h"
#include "frontend/linalg/GraphOps.h"
#include "graph/Diagnostics.h"
#include "runtime/Module.h"

using namespace mlir;

namespace tw::handwritten {
namespace {

/// Gives the value that a symbol is fixed to, if it is.
using FixedSizes = function_ref<std::optional<int64_t>(const std::string &)>;

Status applyLayout(View &view, const std::string &name, HostState &state) {
  SmallVector<int64_t> strides;
  int64_t offset = 0;
  if (failed(view.type.getStridesAndOffset(strides, offset)))
    return fail(ErrorKind::Unsupported, "the layout of '{}' has no strides", name);
  for (auto [dim, stride] : llvm::enumerate(strides))
    view.strides[dim] = ShapedType::isStatic(stride)
                            ? stride
                            : state.addSymbol(fmt::format("{}_stride{}", name, dim), true);
  view.offset = ShapedType::isStatic(offset) ? offset : 0;
  view.byteOffset = view.offset * -elementBytesOf(view.type);
  return {};
}

Status addMemref(BlockArgument argument, Parameter &parameter, FixedSizes fixed, HostState &state) {
  View view{cast<MemRefType>(argument.getType()), argument.getArgNumber()};
  TW_TRY(parameter.type, frontend::elementTypeOf(view.type.getElementType()));
  for (auto [dim, stated] : llvm::enumerate(view.type.getShape())) {
    const std::string name = fmt::format("{}_{}", parameter.name, dim);
    const std::optional<int64_t> size = ShapedType::isStatic(stated) ? stated : fixed(name);
    view.sizes.push_back(size ? *size : state.addSymbol(name, /*mayBeNegative=*/false));
  }
  view.strides = rowMajorStrides(view.sizes);
  if (!view.type.getLayout().isIdentity())
    TW_CHECK(applyLayout(view, parameter.name, state));
  parameter.shape = view.sizes;
  parameter.strides = view.strides;
  parameter.alignment = runtime::kBufferAlignment; // a kernel may count on an allocation's
  state.define(argument, std::move(view));
  return {};
}

/// One that is fixed is still passed, and must have that value.
Status addInteger(BlockArgument argument, Parameter &parameter, FixedSizes fixed,
                  HostState &state) {
  const SizeExpr symbol = state.addSymbol(parameter.name, /*mayBeNegative=*/true);
  const std::optional<int64_t> number = fixed(parameter.name);
  SizeExpr value = number ? *number : symbol;
  parameter.symbol = symbol.asSymbol();
  TW_CHECK(state.require({Guard::Kind::Equal, symbol, value}));
  for (const Guard &guard : fitsType(value, argument.getType()))
    TW_CHECK(state.require(guard));
  state.define(argument, std::move(value));
  return {};
}

bool isWholeTemporary(const View &view, const Buffer &buffer) {
  return buffer.kind == format::OperandKind::Workspace && view.offset == 0 &&
         view.byteOffset == 0 && view.strides == rowMajorStrides(view.sizes) &&
         buffer.bytes == elementCount(view.sizes) * elementBytesOf(view.type);
}

} // namespace

Status addArgument(BlockArgument argument, const std::map<std::string, int64_t> &dims,
                   std::set<std::string> &knownDims, HostState &state) {
  const auto fixed = [&](const std::string &name) {
    knownDims.insert(name);
    return dims.contains(name) ? std::optional(dims.at(name)) : std::nullopt;
  };
  const size_t index = argument.getArgNumber();
  const auto named = dyn_cast<NameLoc>(argument.getLoc());
  Parameter &parameter = state.plan.signature.arguments.emplace_back();
  parameter.name = named ? named.getName().str() : fmt::format("arg{}", index);
  state.plan.buffers.push_back({.kind = format::OperandKind::Argument, .index = index});

  const Type type = argument.getType();
  if (isa<MemRefType>(type))
    return addMemref(argument, parameter, fixed, state);
  if (!type.isIntOrIndexOrFloat())
    return fail(ErrorKind::Unsupported, "the argument '{}' is a {}", parameter.name, printed(type))
        .note("a host function takes ranked memrefs, integers and floats");
  parameter.type = ElementType::F64;
  parameter.isScalar = true;
  if (!type.isFloat())
    return addInteger(argument, parameter, fixed, state);
  state.define(argument, FloatArgument{index});
  return {};
}

Result<View> snapshotOf(Value value, Location location, HostState &state) {
  View source{MemRefType::get({}, getElementTypeOrSelf(value))};
  if (isa<BaseMemRefType>(value.getType())) {
    TW_TRY(source, state.view(value));
  } else if (!value.getType().isIntOrIndexOrFloat()) {
    return fail(ErrorKind::Unsupported, "a host function cannot give a {}",
                printed(value.getType()));
  }
  const auto type = MemRefType::get(source.type.getShape(), source.type.getElementType());
  TW_TRY(View copy, state.allocate(type, source.sizes));
  TW_CHECK(state.assign(copy, state[value], location));
  return copy;
}

Status addResult(std::string name, const View &view, HostState &state) {
  TW_TRY(const ElementType type, frontend::elementTypeOf(view.type.getElementType()));
  std::vector<Parameter> &results = state.plan.signature.results;
  state.plan.buffers[view.buffer] = {.kind = format::OperandKind::Result, .index = results.size()};
  results.push_back({std::move(name), type, view.sizes, view.strides, runtime::kBufferAlignment});
  return {};
}

Status addReturned(std::string name, Value value, HostState &state) {
  if (const auto *view = std::get_if<View>(&state[value]);
      view && isWholeTemporary(*view, state.plan.buffers[view->buffer]))
    return addResult(std::move(name), *view, state);
  TW_TRY(const View copy, snapshotOf(value, value.getLoc(), state));
  return addResult(std::move(name), copy, state);
}

} // namespace tw::handwritten
