#include "compiler/handwritten/HostMemrefs.h"

#include "frontend/Constants.h"
#include "graph/Diagnostics.h"
#include "graph/GraphDialect.h"
#include "runtime/Module.h"

#include "mlir/Dialect/NVGPU/IR/NVGPUDialect.h"

using namespace mlir;

namespace tw::handwritten {
namespace {

/// Whether kernels find the elements of an array of `type` as far apart as elementBytesOf says.
bool hasPlainSize(Type type) {
  const auto isWholeBytes = [](Type part) {
    return part.isIndex() || (part.isIntOrFloat() && part.getIntOrFloatBitWidth() >= 8 &&
                              llvm::isPowerOf2_32(part.getIntOrFloatBitWidth()));
  };
  if (const auto vector = dyn_cast<VectorType>(type))
    return !vector.isScalable() && isWholeBytes(vector.getElementType());
  if (const auto complex = dyn_cast<ComplexType>(type))
    return isWholeBytes(complex.getElementType());
  if (type.isIntOrFloat())
    return llvm::isPowerOf2_32(llvm::divideCeil(type.getIntOrFloatBitWidth(), 8));
  return isa<IndexType, LLVM::LLVMPointerType>(type);
}

Status checkAlignment(std::optional<uint64_t> bytes) {
  if (bytes.value_or(1) <= runtime::kBufferAlignment)
    return {};
  return fail(ErrorKind::Unsupported, "a host function's memory is aligned to {} bytes, not to {}",
              runtime::kBufferAlignment, *bytes)
      .note("ask for no more, or allocate extra bytes and round the address up in the kernel");
}

/// Of a memref that gives memory its element type.
Result<Shape> shapeOf(MemRefType type, ValueRange dynamicSizes, const HostState &state) {
  if (!hasPlainSize(type.getElementType()))
    return fail(ErrorKind::Unsupported, "a host function cannot have a memref of {}",
                printed(type.getElementType()))
        .note("use numbers of 1, 2, 4, 8 or 16 bytes, or vectors of those that fill their bytes");
  return state.sizes(getMixedValues(type.getShape(), dynamicSizes, type.getContext()));
}

Status planAllocation(Value memref, ValueRange dynamicSizes, HostState &state) {
  const auto type = cast<MemRefType>(memref.getType());
  TW_TRY(const Shape sizes, shapeOf(type, dynamicSizes, state));
  TW_TRY(View view, state.allocate(type, sizes));
  state.define(memref, std::move(view));
  return {};
}

/// A global that may be written starts each call with its initial value.
Status planGlobal(memref::GetGlobalOp op, HostState &state) {
  auto global = SymbolTable::lookupNearestSymbolFrom<memref::GlobalOp>(op, op.getNameAttr());
  if (global.isExternal())
    return fail(ErrorKind::Input, "nothing defines the global '{}'", op.getName().str());
  TW_CHECK(checkAlignment(global.getAlignment()));
  TW_CHECK(planAllocation(op, {}, state));
  if (global.isUninitialized())
    return {};
  const auto data = cast<ElementsAttr>(*global.getInitialValue());
  if (const Status status = frontend::checkConstantData(data, elementBytesOf(op.getType()));
      !status)
    return Failure(status.error()).at(sourceLocationOf(global.getLoc()));
  TW_TRY(const View writable, state.view(op));
  std::vector<uint8_t> &constants = state.plan.constants;
  constants.resize(roundUp(std::ssize(constants), runtime::kBufferAlignment));
  View initial = writable;
  initial.buffer = state.plan.buffers.size();
  state.plan.buffers.push_back(
      {.kind = format::OperandKind::Constant, .offset = std::ssize(constants)});
  llvm::append_range(constants, graph::bytesOfConstant(data));
  if (!global.getConstant())
    return state.assign(writable, initial, op.getLoc());
  state.define(op, initial);
  return {};
}

Status planCast(Operation *op, HostState &state) {
  TW_TRY(View view, state.view(op->getOperand(0)));
  if (const auto type = dyn_cast<MemRefType>(op->getResult(0).getType())) {
    if (type.getRank() != view.type.getRank())
      return fail(ErrorKind::Shape, "this casts a memref of rank {} to rank {}",
                  view.type.getRank(), type.getRank());
    for (auto [size, stated] : llvm::zip(view.sizes, type.getShape()))
      if (ShapedType::isStatic(stated))
        TW_CHECK(state.require({Guard::Kind::Equal, std::exchange(size, stated), stated}));
    view.type = type;
  }
  state.define(op->getResult(0), std::move(view));
  return {};
}

Status planReinterpretation(memref::ReinterpretCastOp op, HostState &state) {
  TW_TRY(View view, state.view(op.getSource()));
  view.type = op.getType();
  TW_TRY(view.offset, state.size(op.getMixedOffsets().front()));
  TW_TRY(view.sizes, state.sizes(op.getMixedSizes()));
  TW_TRY(view.strides, state.sizes(op.getMixedStrides()));
  state.define(op, std::move(view));
  return {};
}

Status planViewOfBytes(memref::ViewOp op, HostState &state) {
  TW_TRY(const View bytes, state.view(op.getSource()));
  TW_TRY(const SizeExpr shift, state.size(op.getByteShift()));
  TW_TRY(const Shape sizes, shapeOf(op.getType(), op.getSizes(), state));
  state.define(op, View{op.getType(), bytes.buffer, bytes.byteOffset + shift, 0, sizes,
                        rowMajorStrides(sizes)});
  return {};
}

Status planTranspose(memref::TransposeOp op, HostState &state) {
  TW_TRY(const View source, state.view(op.getIn()));
  View view = source;
  view.type = op.getType();
  for (size_t dim = 0; dim < view.sizes.size(); ++dim) {
    view.sizes[dim] = source.sizes[op.getPermutation().getDimPosition(dim)];
    view.strides[dim] = source.strides[op.getPermutation().getDimPosition(dim)];
  }
  state.define(op, std::move(view));
  return {};
}

Status planMetadata(memref::ExtractStridedMetadataOp op, HostState &state) {
  TW_TRY(const View view, state.view(op.getSource()));
  state.define(op.getBaseBuffer(),
               View{cast<MemRefType>(op.getBaseBuffer().getType()), view.buffer, view.byteOffset});
  state.define(op.getOffset(), view.offset);
  for (size_t dim = 0; dim < view.sizes.size(); ++dim) {
    state.define(op.getSizes()[dim], view.sizes[dim]);
    state.define(op.getStrides()[dim], view.strides[dim]);
  }
  return {};
}

Status planDim(memref::DimOp op, HostState &state) {
  TW_TRY(const View view, state.view(op.getSource()));
  TW_TRY(const int64_t dim, state.constant(op.getIndex(), "the dimension"));
  if (dim < 0 || dim >= std::ssize(view.sizes))
    return fail(ErrorKind::Index, "a memref of rank {} has no dimension {}", view.sizes.size(),
                dim);
  state.define(op, view.sizes[dim]);
  return {};
}

Status planAssignment(Operation *op, Value target, Value source, HostState &state) {
  TW_TRY(const View to, state.view(target));
  if (!isa<BaseMemRefType>(source.getType()))
    return state.assign(to, state[source], op->getLoc());
  TW_TRY(const View from, state.view(source));
  if (from.sizes.size() != to.sizes.size())
    return fail(ErrorKind::Shape, "this copies between memrefs of different ranks");
  return state.assign(to, from, op->getLoc());
}

Status planTensorMap(nvgpu::TmaCreateDescriptorOp op, HostState &state) {
  const nvgpu::TensorMapDescriptorType type = op.getTensorMap().getType();
  if (type.getInterleave() != nvgpu::TensorMapInterleaveKind::INTERLEAVE_NONE ||
      type.getOob() != nvgpu::TensorMapOOBKind::OOB_ZERO)
    return fail(ErrorKind::Unsupported, "a tensor map needs interleave = none and oob = zero");
  TW_TRY(const View view, state.view(op.getTensor()));
  if (view.sizes.empty() || view.sizes.size() != op.getBoxDimensions().size())
    return fail(ErrorKind::Shape, "the box has {} dimensions, and the memref {}",
                op.getBoxDimensions().size(), view.sizes.size());
  TW_CHECK(state.require({Guard::Kind::Equal, view.strides.back(), 1}));
  const auto swizzle = static_cast<int>(type.getSwizzle());
  TensorMapOf map{.view = view, .swizzleBytes = swizzle == 0 ? 0 : 16 << swizzle};
  for (const Value size : op.getBoxDimensions()) {
    TW_TRY(map.box.emplace_back(), state.constant(size, "the size of a box"));
  }
  state.define(op, std::move(map));
  return {};
}

} // namespace

std::optional<Status> planMemrefOp(Operation *op, HostState &state) {
  // A memref that a kernel computes, such as a view at an index that was loaded, stays in there.
  const auto isComputed = [&](Value it) { return std::holds_alternative<Computed>(state[it]); };
  if (isMemoryEffectFree(op) && llvm::any_of(op->getOperands(), isComputed))
    return std::nullopt;
  return llvm::TypeSwitch<Operation *, std::optional<Status>>(op)
      .Case<memref::AllocOp, memref::AllocaOp>([&](auto it) -> Status {
        TW_CHECK(checkAlignment(it.getAlignment()));
        return planAllocation(it.getMemref(), it.getDynamicSizes(), state);
      })
      .Case([&](gpu::AllocOp it) {
        return planAllocation(it.getMemref(), it.getDynamicSizes(), state);
      })
      .Case([&](memref::GetGlobalOp it) { return planGlobal(it, state); })
      .Case<memref::CastOp, memref::MemorySpaceCastOp, memref::AssumeAlignmentOp>(
          [&](Operation *it) { return planCast(it, state); })
      .Case([&](memref::ReinterpretCastOp it) { return planReinterpretation(it, state); })
      .Case([&](memref::ViewOp it) { return planViewOfBytes(it, state); })
      .Case([&](memref::TransposeOp it) { return planTranspose(it, state); })
      .Case([&](memref::ExtractStridedMetadataOp it) { return planMetadata(it, state); })
      .Case([&](memref::DimOp it) { return planDim(it, state); })
      .Case([&](memref::CopyOp it) {
        return planAssignment(it, it.getTarget(), it.getSource(), state);
      })
      .Case([&](gpu::MemcpyOp it) { return planAssignment(it, it.getDst(), it.getSrc(), state); })
      .Case([&](gpu::MemsetOp it) { return planAssignment(it, it.getDst(), it.getValue(), state); })
      .Case([&](nvgpu::TmaCreateDescriptorOp it) { return planTensorMap(it, state); })
      // Launches run in order, all memory is the device's, and the workspace is planned.
      .Case<memref::DeallocOp, gpu::DeallocOp, gpu::WaitOp, gpu::HostRegisterOp,
            gpu::HostUnregisterOp>([](Operation *) { return Status(); })
      .Default(std::nullopt);
}

} // namespace tw::handwritten
