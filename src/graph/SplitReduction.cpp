#include "graph/SplitReduction.h"

#include "graph/Online.h"
#include "support/Signature.h"

#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;

namespace tw::kernel {
namespace {

Shape outerSizes(const Kernel &kernel) {
  Shape sizes;
  for (const Axis &axis : ArrayRef(kernel.axes()).take_front(kernel.outerCount()))
    sizes.push_back(axis.size);
  return sizes;
}

/// A copy of the kernel with one more buffer, which `edit` may change.
OwningOpRef<func::FuncOp> editedCopy(const Kernel &kernel,
                                     llvm::function_ref<void(const Kernel &, Value)> edit) {
  func::FuncOp copy = kernel.function().clone();
  IRRewriter rewriter(copy.getContext());
  const Value parts = addWorkspace(copy, ReduceOp(kernel.reduces().front()).getType());
  edit(Kernel(copy), parts);
  (void)runRegionDCE(rewriter, copy->getRegions());
  return copy;
}

} // namespace

Value addWorkspace(func::FuncOp function, Type elementType) {
  Builder builder(function.getContext());
  const DictionaryAttr alignment = builder.getDictionaryAttr(
      builder.getNamedAttr(kAlignmentAttr, builder.getI64IntegerAttr(kVectorAlignment)));
  (void)function.insertArgument(function.getNumArguments(),
                                MemRefType::get({ShapedType::kDynamic}, elementType), alignment,
                                function.getLoc());
  return function.getArguments().back();
}

graph::SizesAttr rowMajorResults(const Kernel &kernel) {
  Shape at = rowMajorStrides(outerSizes(kernel));
  at.resize(kernel.axes().size() + 1);
  return graph::SizesAttr::get(kernel.function().getContext(), at);
}

SizeExpr tripsOf(const Loop &loop, const SizeExpr &size) {
  if (loop.shares == 0 || size.constant())
    return ceilDiv(size, loop.step);
  return min(ceilDiv(size, loop.unit), ceilDiv(size, loop.step * loop.shares) * loop.shares);
}

SplitReduction splitReduction(const Kernel &kernel, const Loop &loop) {
  MLIRContext *context = kernel.function().getContext();
  auto attr = [&](const Shape &sizes) { return graph::SizesAttr::get(context, sizes); };
  const SizeExpr results = kernel.sizeOf(kernel.outerAxes());
  const SizeExpr count = tripsOf(loop, kernel.axes()[*kernel.space().find(loop.axis)].size);
  Shape at = rowMajorResults(kernel).getSizes();

  const SizeExpr partSize = results * std::ssize(kernel.reduces());
  auto placeOf = [&](size_t reduce) {
    at.back() = results * static_cast<int64_t>(reduce);
    return attr(at);
  };

  SplitReduction split;
  split.bufferBytes =
      partSize * count * graph::storageBytes(ReduceOp(kernel.reduces().front()).getType());
  split.parts = editedCopy(kernel, [&](const Kernel &copy, Value parts) {
    ImplicitLocOpBuilder builder(copy.write().getLoc(), copy.write());
    for (auto [index, reduce] : llvm::enumerate(copy.reduces()))
      WriteOp::create(builder, ReduceOp(reduce), parts, placeOf(index));
    copy.write().erase();
    copy.function()->setAttr(kPartStrideAttr, attr({partSize}));
  });

  // The second kernel's last axis walks the parts. Any other reduced axis shrinks to one element.
  Shape sizes = outerSizes(kernel);
  sizes.resize(kernel.axes().size(), 1);
  sizes.back() = count;
  at.end()[-2] = partSize;
  split.total = editedCopy(kernel, [&](const Kernel &copy, Value parts) {
    ReduceOp leader = copy.reduces().front();
    Value correction;
    for (size_t index = 0; index < copy.reduces().size(); ++index) {
      ReduceOp reduce = copy.reduces()[index];
      ImplicitLocOpBuilder builder(reduce.getLoc(), reduce);
      Value part = ReadOp::create(builder, parts, placeOf(index));
      if (index == 1 && copy.online())
        correction = correctionFor(builder, *copy.online(), leader.getInput(), leader);
      if (correction)
        part = correct(builder, reduce, part, correction);
      reduce.getInputMutable().set(part);
    }
    copy.function()->removeAttr(kOnlineAttr);
    copy.function()->setAttr(kSizesAttr, attr(sizes));
  });
  return split;
}

} // namespace tw::kernel
