#include "backend/simt/Flatten.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/ImplicitLocOpBuilder.h"

using namespace mlir;
using tw::graph::SizesAttr;

namespace tw::simt {
namespace {

/// Axes that become one.
struct Merger {
  int target;
  SmallVector<int> axes; // from the innermost out
  SizeExpr size = 1;
};

Merger rowsOf(const kernel::Kernel &kernel) {
  const kernel::Contraction &dot = *kernel.contraction();
  Merger rows{dot.row};
  for (int axis = dot.row; axis >= 0; --axis) {
    const SizeExpr &size = kernel.axes()[axis].size;
    if (size == 1 || (kernel.axesOf(dot.rhsFactor) & kernel::axisBit(axis)) != 0 ||
        (!rows.axes.empty() && kernel::strideOf(kernel.write(), axis) !=
                                   kernel::strideOf(kernel.write(), rows.axes[0]) * rows.size))
      continue;
    rows.axes.push_back(axis);
    rows.size = rows.size * size;
  }
  return rows;
}

Merger depthOf(const kernel::Kernel &kernel) {
  Merger depth{kernel.contraction()->depth};
  for (int axis = depth.target; axis >= kernel.outerCount(); --axis)
    if (const SizeExpr &size = kernel.axes()[axis].size; size != 1) {
      depth.axes.push_back(axis);
      depth.size = depth.size * size;
    }
  return depth;
}

/// Whether 32 bits, in which a GPU computes much faster, hold every part of every linear function.
bool fitsIn32Bits(const kernel::Kernel &kernel, ArrayRef<Merger> mergers) {
  auto magnitude = [](const SizeExpr &size) {
    return std::abs(static_cast<double>(size.constant().value_or(INT64_MAX)));
  };
  return llvm::all_of(kernel.function().front(), [&](Operation &op) {
    auto attribute = op.getAttrOfType<SizesAttr>("at");
    if (!attribute)
      return true;
    const ArrayRef<SizeExpr> at = attribute.getSizes();
    double most = magnitude(at.back());
    if (auto within = dyn_cast<kernel::WithinOp>(op); within && within.getEndAttr())
      most += magnitude(within.getEndAttr().getSizes().front());
    for (auto [stride, axis] : llvm::zip(at, kernel.axes()))
      most += magnitude(stride) * magnitude(axis.size);
    for (const Merger &merger : mergers)
      most += (1 + magnitude(at[merger.axes.front()])) * magnitude(merger.size);
    return most < INT32_MAX / 2;
  });
}

class Flattener {
public:
  Flattener(const kernel::Kernel &kernel, ArrayRef<Merger> mergers)
      : kernel(kernel), mergers(mergers),
        builder(kernel.function().getLoc(), kernel.function().getContext()),
        type(builder.getIntegerType(fitsIn32Bits(kernel, mergers) ? 32 : 64)) {}

  OwningOpRef<func::FuncOp> run() {
    func::FuncOp copy = kernel.function().clone();
    for (Operation &op : llvm::make_early_inc_range(copy.front()))
      if (auto at = op.getAttrOfType<SizesAttr>("at")) {
        builder.setInsertionPoint(&op);
        builder.setLoc(op.getLoc());
        rewrite(&op, at.getSizes());
      }
    Shape sizes = copy->getAttrOfType<SizesAttr>(kernel::kSizesAttr).getSizes();
    for (const Merger &merger : mergers) {
      for (const int axis : merger.axes)
        sizes[axis] = 1;
      sizes[merger.target] = merger.size;
    }
    copy->setAttr(kernel::kSizesAttr, attr(sizes));
    return copy;
  }

private:
  SizesAttr attr(const Shape &sizes) { return SizesAttr::get(builder.getContext(), sizes); }

  /// `axis` times `stride`. The axis after the last stands for 1.
  Value term(size_t axis, const SizeExpr &stride) {
    Shape at(kernel.axes().size() + 1);
    at[axis] = stride;
    return kernel::IndexOp::create(builder, type, attr(at));
  }
  Value valueOf(const SizeExpr &size) {
    if (const std::optional<int64_t> constant = size.constant())
      return arith::ConstantOp::create(builder, builder.getIntegerAttr(type, *constant));
    return term(kernel.axes().size(), size);
  }
  /// Null stands for 0.
  Value add(Value a, Value b) {
    if (!a || !b)
      return a ? a : b;
    return arith::AddIOp::create(builder, a, b);
  }
  Value resize(Value integer, Type to) {
    if (to == type)
      return integer;
    if (to.isInteger(64))
      return arith::ExtSIOp::create(builder, to, integer);
    return arith::TruncIOp::create(builder, to, integer);
  }

  /// Gives the target the stride of the innermost axis, and returns what that misses.
  Value merge(const Merger &merger, Shape &at) {
    Value missing;
    SizeExpr inside = 1;
    for (auto [inner, outer] : llvm::zip(merger.axes, llvm::drop_begin(merger.axes))) {
      const SizeExpr &size = kernel.axes()[inner].size;
      inside = inside * size;
      if (const SizeExpr jump = at[outer] - at[inner] * size; jump != 0) {
        const Value laps =
            arith::DivUIOp::create(builder, term(merger.target, 1), valueOf(max(inside, 1)));
        missing = add(missing, arith::MulIOp::create(builder, laps, valueOf(jump)));
      }
    }
    const SizeExpr stride = at[merger.axes.front()];
    for (const int axis : merger.axes)
      at[axis] = 0;
    at[merger.target] = stride;
    return missing;
  }

  /// A read's strides say along which axis the lanes should lie, and a window's row is too short.
  bool keepsStride(Operation *op, const Merger &merger) const {
    return isa<kernel::ReadOp>(op) &&
           (merger.target < kernel.outerCount() ||
            kernel.axes()[merger.axes.front()].size.constant().value_or(0) % 2 == 0);
  }

  void rewrite(Operation *op, Shape at) {
    // Each part varies along one axis, so that only their sum is computed for each element.
    SmallVector<Value, 2> parts;
    for (const Merger &merger : mergers) {
      Value part = merge(merger, at);
      if (part && at[merger.target] != 0 && !keepsStride(op, merger))
        part = add(part, term(merger.target, std::exchange(at[merger.target], 0)));
      if (part)
        parts.push_back(part);
    }
    op->setAttr("at", attr(at));
    if (parts.empty())
      return;

    auto read = dyn_cast<kernel::ReadOp>(op);
    Value sum = read ? Value() : kernel::IndexOp::create(builder, type, attr(at));
    for (const Value part : parts)
      sum = add(sum, part);
    if (read)
      return read.getShiftMutable().assign(add(read.getShift(), resize(sum, builder.getI64Type())));
    auto within = dyn_cast<kernel::WithinOp>(op);
    op->getResult(0).replaceAllUsesWith(within ? isWithin(sum, within.getEndAttr())
                                               : resize(sum, op->getResult(0).getType()));
    op->erase();
  }

  Value isWithin(Value index, SizesAttr end) {
    using enum arith::CmpIPredicate;
    return arith::CmpIOp::create(builder, end ? ult : sge, index,
                                 valueOf(end ? max(end.getSizes().front(), 0) : 0));
  }

  const kernel::Kernel &kernel;
  ArrayRef<Merger> mergers;
  ImplicitLocOpBuilder builder;
  Type type;
};

} // namespace

OwningOpRef<func::FuncOp> flatten(const kernel::Kernel &kernel) {
  if (!kernel.contraction())
    return {};
  SmallVector<Merger, 2> mergers{rowsOf(kernel), depthOf(kernel)};
  llvm::erase_if(mergers, [](const Merger &merger) {
    return merger.axes.empty() || merger.axes.back() == merger.target || merger.size == 0;
  });
  return mergers.empty() ? nullptr : Flattener(kernel, mergers).run();
}

} // namespace tw::simt
