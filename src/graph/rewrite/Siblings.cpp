#include "graph/fusion/Ops.h"
#include "graph/rewrite/Rewrites.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "llvm/ADT/MapVector.h"

using namespace mlir;

namespace tw::graph {
namespace {

/// A matrix of weights applied along the last dimension, perhaps with a bias.
struct Projection {
  linalg::GenericOp product;
  unsigned columnOfWeights;
  std::optional<Adjustment> bias;
  Value result;

  SizeExpr width() const { return shapeOf(result.getType()).back(); }
};

/// Nothing unless only views take it. Other ops are better off at the end of its own kernel.
std::optional<Projection> asProjection(const Editor &editor, linalg::GenericOp product) {
  const SmallVector<AffineMap> maps = product.getIndexingMapsArray();
  const unsigned rank = maps.back().getNumResults();
  if (rank == 0 || maps[1].getNumResults() != 2 || !maps[1].isProjectedPermutation() ||
      editor.isKnown(product.getResult(0)) || !editor.isOwnWeights(product.getInputs().back()))
    return std::nullopt;
  const unsigned column = maps.back().getDimPosition(rank - 1);
  const std::optional<unsigned> own = maps[1].getResultPosition(maps.back().getResults().back());
  if (!own || maps[0].isFunctionOfDim(column) ||
      maps.back().isFunctionOfDim(maps[1].getDimPosition(1 - *own)))
    return std::nullopt;

  Projection projection{product, *own, editor.adjustmentOf(product.getResult(0)),
                        product.getResult(0)};
  if (std::optional<Adjustment> &bias = projection.bias) {
    if (!isa<arith::AddFOp>(bias->arithmetic) ||
        bias->amount.map != AffineMap::getMinorIdentityMap(rank, 1, product.getContext()))
      return std::nullopt;
    projection.result = bias->op.getResult(0);
  }
  if (projection.result.use_empty() || !llvm::all_of(projection.result.getUsers(), isView))
    return std::nullopt;
  return projection;
}

Value concat(Editor &editor, ValueRange parts, unsigned dim, const SizeExpr &total) {
  Shape shape = shapeOf(parts.front().getType());
  shape[dim] = total;
  return ConcatOp::create(editor.builder, tensorType(shape, getElementTypeOrSelf(parts.front())),
                          parts, dim);
}

void merge(Editor &editor, MutableArrayRef<Projection> siblings) {
  ImplicitLocOpBuilder &builder = editor.builder;
  linalg::GenericOp first = siblings.front().product;
  const Type type = getElementTypeOrSelf(first.getResult(0));
  editor.insertBefore(first);
  SmallVector<Value> weights;
  SmallVector<Value> biases;
  Shape shape = shapeOf(first.getResult(0).getType());
  shape.back() = 0;
  for (Projection &sibling : siblings) {
    weights.push_back(sibling.product.getInputs().back());
    biases.push_back(sibling.bias ? sibling.bias->amount.value
                                  : editor.zeros({sibling.width()}, type));
    shape.back() = shape.back() + sibling.width();
  }

  const Value allWeights = concat(editor, weights, siblings.front().columnOfWeights, shape.back());
  const Value zeros = editor.zeros(shape, type);
  Operation *product = builder.clone(*first);
  product->setOperands({first.getInputs().front(), allWeights, zeros});
  Value all = product->getResult(0);
  all.setType(zeros.getType());
  if (auto *biased = llvm::find_if(siblings, [](const Projection &it) { return it.bias; });
      biased != siblings.end())
    all = editor.adjust(biased->bias->arithmetic->getName(), all,
                        {concat(editor, biases, 0, shape.back()), biased->bias->amount.map});

  Shape starts(shape.size());
  for (Projection &sibling : siblings) {
    // A slice joins the kernel of the view that takes it, which must not be named for the product.
    builder.setLoc(sibling.result.user_begin()->getLoc());
    sibling.result.replaceAllUsesWith(SliceOp::create(
        builder, sibling.result.getType(), all, SizesAttr::get(builder.getContext(), starts),
        SmallVector<int64_t>(shape.size(), 1), TypedAttr()));
    starts.back() = starts.back() + sibling.width();
  }
}

} // namespace

void mergeSiblingProducts(Editor &editor) {
  llvm::MapVector<std::tuple<Value, Type, Attribute>, SmallVector<Projection, 3>> families;
  for (linalg::GenericOp product : editor.products())
    if (const std::optional<Projection> projection = asProjection(editor, product)) {
      const Value input = product.getInputs().front();
      auto reshape = input.getDefiningOp<ReshapeOp>();
      families[{reshape ? originOf(reshape) : input, input.getType(), product.getIndexingMaps()}]
          .push_back(*projection);
    }
  for (auto &[key, siblings] : families)
    if (siblings.size() > 1)
      merge(editor, siblings);
}

} // namespace tw::graph
