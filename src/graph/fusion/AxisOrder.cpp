#include "graph/fusion/AxisOrder.h"

#include "graph/Dependencies.h"
#include "graph/Online.h"

using namespace mlir;

namespace tw::graph {
namespace {

constexpr StringLiteral kAt = "at";

struct AxisColumn {
  SizeExpr size;
  Shape strides;  // one for each access
  Attribute name; // if the program gave it one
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

/// The access whose order the reduced axes take. A convolution follows its weights, which have
/// fewer outer axes than its image, unless only the image has a long run that is contiguous.
std::optional<size_t> leadingAccess(const Axes &outer, const Axes &reduced, size_t count,
                                    const Group &group) {
  constexpr int64_t kLongRun = 8;
  std::optional<std::tuple<bool, int64_t, size_t>> leading;
  for (size_t access = 0; access < count; ++access) {
    auto varies = [&](const AxisColumn &axis) { return axis.strides[access] != 0; };
    auto isLongRun = [&](const AxisColumn &axis) {
      return axis.strides[access] == 1 && axis.size.constant().value_or(kLongRun) >= kLongRun;
    };
    const std::tuple rank(group.hasContraction && group.scheduled == nullptr &&
                              llvm::none_of(reduced, isLongRun),
                          group.hasContraction ? llvm::count_if(outer, varies) : 0, access);
    if (llvm::all_of(reduced, varies))
      leading = std::min(leading.value_or(rank), rank);
  }
  return leading ? std::optional(std::get<size_t>(*leading)) : std::nullopt;
}

class AxisPicker {
public:
  AxisPicker(Axes &outer, ArrayRef<Operation *> accesses) : outer(outer), accesses(accesses) {}

  /// Removes the last outer axis along which `own` varies and `others` do not. With `isNeeded`,
  /// `own` may be a broadcast, and so not vary either. Failing that, gives an axis of size 1.
  AxisColumn take(Value own, ArrayRef<Value> others, bool isNeeded) {
    auto isFree = [&](const AxisColumn &axis) {
      return llvm::none_of(others, [&](Value other) { return other && varies(other, axis); });
    };
    auto found = std::find_if(outer.rbegin(), outer.rend(), [&](const AxisColumn &axis) {
      return varies(own, axis) && isFree(axis);
    });
    if (found == outer.rend() && isNeeded)
      found = std::find_if(outer.rbegin(), outer.rend(), isFree);
    if (found == outer.rend())
      return {1, Shape(accesses.size())};
    AxisColumn axis = *found;
    outer.erase(std::prev(found.base()));
    return axis;
  }

private:
  bool varies(Value value, const AxisColumn &axis) const {
    return llvm::any_of(opsBehind(value, [](Value) { return false; }), [&](Operation *op) {
      const auto *access = llvm::find(accesses, op);
      return access != accesses.end() && axis.strides[access - accesses.begin()] != 0;
    });
  }

  Axes &outer;
  ArrayRef<Operation *> accesses;
};

/// Ends the outer axes with the rows and columns of the kernel's dots.
void endWithDotAxes(Axes &outer, func::FuncOp kernel, ArrayRef<Operation *> accesses,
                    bool isMatmul) {
  AxisPicker picker(outer, accesses);
  auto reduces = kernel.getOps<kernel::ReduceOp>();
  std::optional<kernel::Contraction> inner;
  for (kernel::ReduceOp reduce : reduces)
    inner = reduce.getInner() ? kernel::matchSumOfProducts(reduce) : inner;
  const Value keys = inner ? inner->rhsFactor : Value();

  if (const auto online = kernel::matchOnline(kernel); online && online->values) {
    const kernel::Contraction &dot = *online->values;
    const AxisColumn row = picker.take(dot.lhsFactor, {dot.rhsFactor, keys}, false);
    const AxisColumn column = picker.take(dot.rhsFactor, dot.lhsFactor, true);
    llvm::append_values(outer, row, column);
  } else if (inner) {
    outer.push_back(picker.take(inner->lhsFactor, keys, false));
  } else if (llvm::hasSingleElement(reduces)) {
    const std::optional<kernel::Contraction> dot = kernel::matchSumOfProducts(*reduces.begin());
    if (!dot || ((!dot->lhs || !dot->rhs) && !kernel->hasAttr(kernel::kFusedAttr)))
      return;
    const AxisColumn row = picker.take(dot->lhsFactor, dot->rhsFactor, isMatmul);
    const AxisColumn column = picker.take(dot->rhsFactor, dot->lhsFactor, isMatmul);
    if (isMatmul || row.size != 1 || column.size != 1)
      llvm::append_values(outer, row, column);
  }
}

/// An inner dot's right factor is the one that varies along the reduced axis.
void orderInnerFactors(func::FuncOp kernel, kernel::AxisSet reducedAxes) {
  for (kernel::ReduceOp reduce : kernel.getOps<kernel::ReduceOp>()) {
    std::optional<kernel::Contraction> dot = kernel::matchSumOfProducts(reduce);
    if (reduce.getInner() && dot && dot->lhs &&
        (kernel::axesOfAccess(dot->lhs.getAt()) & reducedAxes) != 0)
      reduce.getInput().getDefiningOp()->setOperands({dot->rhsFactor, dot->lhsFactor});
  }
}

void appendNames(SmallVector<Attribute> &names, MLIRContext *context, size_t count,
                 StringRef earlier, StringRef last) {
  const size_t numbered = count - std::min(count, last.size());
  for (size_t place = 0; place < count; ++place)
    names.push_back(StringAttr::get(context, place < numbered ? earlier + Twine(place)
                                                              : last.substr(place - numbered, 1)));
}

SmallVector<Attribute> usualNames(func::FuncOp kernel, size_t outer, size_t reduced,
                                  bool hasInner) {
  const std::optional<kernel::Online> online = kernel::matchOnline(kernel);
  const bool isAttention = online && online->values;
  const bool isNested = isAttention || hasInner;
  SmallVector<Attribute> names;
  appendNames(names, kernel.getContext(), outer, "b", isAttention ? "id" : isNested ? "i" : "ij");
  appendNames(names, kernel.getContext(), reduced, "r", isNested ? "jk" : "k");
  return names;
}

/// Of the scheduled op's loops whose index is `index`. Those of size 1 have the index 0.
SmallVector<Attribute> namesAt(const SizeExpr &index, const Group &group) {
  SmallVector<Attribute> names;
  for (auto [loop, own] : llvm::enumerate(group.scheduledLoops))
    if (own == index)
      names.push_back(group.scheduled->getAttrOfType<ArrayAttr>(kernel::kAxesAttr)[loop]);
  return names;
}

/// A schedule may name loops of size 1, so each gets an axis: one that a dot has added, or a new
/// one.
void nameUnitAxes(Axes &outer, Axes &reduced, SmallVector<Attribute> names, MLIRContext *context,
                  size_t accesses) {
  int spares = 0;
  for (Axes *kind : {&reduced, &outer})
    for (AxisColumn &axis : llvm::reverse(*kind))
      if (!axis.name)
        axis.name =
            names.empty() ? StringAttr::get(context, "##" + Twine(spares++)) : names.pop_back_val();
  for (const Attribute name : llvm::reverse(names))
    outer.insert(outer.begin(), {1, Shape(accesses), name});
}

} // namespace

void orderAxes(func::FuncOp kernel, const Group &group) {
  orderInnerFactors(kernel, group.reducedAxes);
  SmallVector<Operation *> accesses; // The write is the last.
  for (Operation &op : kernel.front())
    if (op.hasAttr(kAt))
      accesses.push_back(&op);
  auto atOf = [](Operation *access) { return access->getAttrOfType<SizesAttr>(kAt).getSizes(); };

  Axes outer;
  Axes reduced;
  Axes inner;
  for (auto [axis, size] : llvm::enumerate(group.axisSizes)) {
    AxisColumn column{size};
    for (Operation *access : accesses)
      column.strides.push_back(atOf(access)[axis]);
    if (const auto names = namesAt(axisIndex(static_cast<int>(axis)), group); !names.empty())
      column.name = names.front();
    const kernel::AxisSet bit = kernel::axisBit(axis);
    (bit == group.innerAxis           ? inner
     : (group.reducedAxes & bit) != 0 ? reduced
                                      : outer)
        .push_back(column);
  }

  sortByStride(outer, accesses.size() - 1);
  if (const std::optional<size_t> leading = leadingAccess(outer, reduced, accesses.size(), group))
    sortByStride(reduced, *leading);
  if (group.scheduled == nullptr) {
    mergeNeighbours(outer);
    mergeNeighbours(reduced);
  }
  llvm::append_range(reduced, inner);
  endWithDotAxes(outer, kernel, accesses, group.hasContraction);
  if (outer.empty() && reduced.empty())
    outer.push_back({1, Shape(accesses.size())});
  if (group.scheduled != nullptr)
    nameUnitAxes(outer, reduced, namesAt(0, group), kernel.getContext(), accesses.size());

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
  const SmallVector<Attribute> names =
      group.scheduled != nullptr ? llvm::map_to_vector(ordered, std::mem_fn(&AxisColumn::name))
                                 : usualNames(kernel, outer.size(), reduced.size(), !inner.empty());
  Shape orderedSizes;
  for (const AxisColumn &axis : ordered)
    orderedSizes.push_back(axis.size);
  kernel->setAttr(kernel::kAxesAttr, ArrayAttr::get(context, names));
  kernel->setAttr(kernel::kSizesAttr, SizesAttr::get(context, orderedSizes));
  kernel->setAttr(kernel::kOuterAttr, Builder(context).getI64IntegerAttr(outer.size()));
}

} // namespace tw::graph
