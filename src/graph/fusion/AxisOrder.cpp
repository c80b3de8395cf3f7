#include "graph/fusion/AxisOrder.h"

using namespace mlir;

namespace tw::graph {
namespace {

constexpr StringLiteral kAt = "at";

struct AxisColumn {
  SizeExpr size;
  Shape strides; // one for each access
};
using Axes = std::vector<AxisColumn>;

/// Unknown strides count as large, and keep their order.
void sortByStride(Axes &axes, size_t access) {
  llvm::stable_sort(axes, [&](const AxisColumn &a, const AxisColumn &b) {
    return std::abs(a.strides[access].constant().value_or(INT64_MAX)) >
           std::abs(b.strides[access].constant().value_or(INT64_MAX));
  });
}

void mergeNeighbours(Axes &axes) {
  for (size_t inner = axes.size(); inner-- > 1;) {
    const AxisColumn &outer = axes[inner - 1];
    if (!llvm::all_of_zip(outer.strides, axes[inner].strides, [&](auto &large, auto &small) {
          return large == small * axes[inner].size;
        }))
      continue;
    axes[inner].size = axes[inner].size * outer.size;
    axes.erase(axes.begin() + inner - 1);
  }
}

/// Ends the outer axes with one that only `lhs` varies on and one that only `rhs` does.
void endWithRowAndColumn(Axes &outer, size_t lhs, size_t rhs, size_t accessCount, bool isMatmul) {
  auto take = [&](size_t own, size_t other) {
    auto found = std::find_if(outer.rbegin(), outer.rend(), [&](const AxisColumn &axis) {
      return axis.strides[own] != 0 && axis.strides[other] == 0;
    });
    if (found == outer.rend() && isMatmul) // A broadcast operand does not vary on its own axis.
      found = std::find_if(outer.rbegin(), outer.rend(),
                           [&](const AxisColumn &axis) { return axis.strides[other] == 0; });
    if (found == outer.rend())
      return AxisColumn{1, Shape(accessCount)};
    AxisColumn axis = *found;
    outer.erase(std::prev(found.base()));
    return axis;
  };
  const AxisColumn row = take(lhs, rhs);
  const AxisColumn column = take(rhs, lhs);
  if (isMatmul || row.size != 1 || column.size != 1)
    llvm::append_values(outer, row, column);
}

void appendNames(SmallVector<Attribute> &names, MLIRContext *context, size_t count,
                 StringRef earlier, StringRef last) {
  const size_t numbered = count - std::min(count, last.size());
  for (size_t place = 0; place < count; ++place)
    names.push_back(StringAttr::get(context, place < numbered ? earlier + Twine(place)
                                                              : last.substr(place - numbered, 1)));
}

} // namespace

void orderAxes(func::FuncOp kernel, const Shape &sizes, kernel::AxisSet reducedAxes,
               bool isMatmul) {
  SmallVector<Operation *> accesses; // The write is the last.
  for (Operation &op : kernel.front())
    if (isa<kernel::ReadOp, kernel::IndexOp, kernel::WriteOp>(op))
      accesses.push_back(&op);
  auto atOf = [](Operation *access) { return access->getAttrOfType<SizesAttr>(kAt).getSizes(); };

  Axes outer;
  Axes reduced;
  for (auto [axis, size] : llvm::enumerate(sizes)) {
    AxisColumn column{size};
    for (Operation *access : accesses)
      column.strides.push_back(atOf(access)[axis]);
    ((reducedAxes & kernel::axisBit(axis)) != 0 ? reduced : outer).push_back(column);
  }

  sortByStride(outer, accesses.size() - 1);
  for (size_t access = 0; access < accesses.size(); ++access)
    if (llvm::all_of(reduced, [&](const AxisColumn &axis) { return axis.strides[access] != 0; })) {
      sortByStride(reduced, access);
      break;
    }
  mergeNeighbours(outer);
  mergeNeighbours(reduced);
  auto reduces = kernel.getOps<kernel::ReduceOp>();
  const std::optional<kernel::Contraction> dot =
      llvm::hasSingleElement(reduces) ? kernel::matchSumOfProducts(*reduces.begin()) : std::nullopt;
  if (dot && dot->lhs && dot->rhs) {
    auto placeOf = [&](Operation *read) { return llvm::find(accesses, read) - accesses.begin(); };
    endWithRowAndColumn(outer, placeOf(dot->lhs), placeOf(dot->rhs), accesses.size(), isMatmul);
  }
  if (outer.empty() && reduced.empty())
    outer.push_back({1, Shape(accesses.size())});

  MLIRContext *context = kernel.getContext();
  const Axes ordered = [&] {
    Axes all = outer;
    llvm::append_range(all, reduced);
    return all;
  }();
  for (auto [place, access] : llvm::enumerate(accesses)) {
    Shape at;
    for (const AxisColumn &axis : ordered)
      at.push_back(axis.strides[place]);
    at.push_back(atOf(access).back());
    access->setAttr(kAt, SizesAttr::get(context, at));
  }
  SmallVector<Attribute> names;
  appendNames(names, context, outer.size(), "b", "ij");
  appendNames(names, context, reduced.size(), "r", "k");
  Shape orderedSizes;
  for (const AxisColumn &axis : ordered)
    orderedSizes.push_back(axis.size);
  kernel->setAttr(kernel::kAxesAttr, ArrayAttr::get(context, names));
  kernel->setAttr(kernel::kSizesAttr, SizesAttr::get(context, orderedSizes));
  kernel->setAttr(kernel::kOuterAttr, Builder(context).getI64IntegerAttr(outer.size()));
}

} // namespace tw::graph
