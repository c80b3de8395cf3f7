#include "graph/SplitReduction.h"

#include "support/Signature.h"

#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;

namespace tw::kernel {
namespace {

/// A copy of the kernel with one more buffer, whose one reduce and write `edit` may change.
OwningOpRef<func::FuncOp>
editedCopy(const Kernel &kernel,
           llvm::function_ref<void(func::FuncOp, ReduceOp, WriteOp, Value)> edit) {
  func::FuncOp copy = kernel.function().clone();
  IRRewriter rewriter(copy.getContext());
  ReduceOp reduce = *copy.getOps<ReduceOp>().begin();
  const DictionaryAttr alignment = rewriter.getDictionaryAttr(
      rewriter.getNamedAttr(kAlignmentAttr, rewriter.getI64IntegerAttr(kVectorAlignment)));
  (void)copy.insertArgument(copy.getNumArguments(),
                            MemRefType::get({ShapedType::kDynamic}, reduce.getType()), alignment,
                            copy.getLoc());
  edit(copy, reduce, *copy.getOps<WriteOp>().begin(), copy.getArguments().back());
  (void)runRegionDCE(rewriter, copy->getRegions());
  return copy;
}

} // namespace

SplitReduction splitReduction(const Kernel &kernel, const Loop &loop) {
  MLIRContext *context = kernel.function().getContext();
  auto attr = [&](const Shape &sizes) { return graph::SizesAttr::get(context, sizes); };
  Shape sizes;
  for (const Axis &axis : ArrayRef(kernel.axes()).take_front(kernel.outerCount()))
    sizes.push_back(axis.size);
  const SizeExpr results = elementCount(sizes);
  const SizeExpr count = ceilDiv(kernel.axes()[*kernel.space().find(loop.axis)].size, loop.step);
  Shape at = rowMajorStrides(sizes);
  at.resize(kernel.axes().size() + 1);

  SplitReduction split;
  split.bufferBytes =
      results * count * graph::storageBytes(ReduceOp(kernel.reduces().front()).getType());
  split.parts =
      editedCopy(kernel, [&](func::FuncOp copy, ReduceOp reduce, WriteOp write, Value parts) {
        write->setOperands({reduce, parts});
        write.setAtAttr(attr(at));
        copy->setAttr(kPartStrideAttr, attr({results}));
      });

  // The second kernel's last axis walks the parts. Any other reduced axis shrinks to one element.
  sizes.resize(kernel.axes().size(), 1);
  sizes.back() = count;
  at.end()[-2] = results;
  split.total = editedCopy(kernel, [&](func::FuncOp copy, ReduceOp reduce, WriteOp, Value parts) {
    ImplicitLocOpBuilder builder(reduce.getLoc(), reduce);
    reduce.getInputMutable().set(ReadOp::create(builder, parts, attr(at)));
    copy->setAttr(kSizesAttr, attr(sizes));
  });
  return split;
}

} // namespace tw::kernel
