#include "graph/FixSymbols.h"

#include "graph/GraphDialect.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/AttrTypeSubElements.h"

using namespace mlir;

namespace tw::graph {
namespace {

Shape substituted(Shape sizes, const Shape &symbols) {
  for (SizeExpr &size : sizes)
    size = size.substitute(symbols);
  return sizes;
}

void substituteInGraph(func::FuncOp function, const Shape &symbols) {
  function.walk([&](tensor::EmptyOp empty) {
    SmallVector<Value> stillDynamic;
    for (auto [dim, size] : llvm::enumerate(substituted(shapeOf(empty.getType()), symbols)))
      if (!size.constant())
        stillDynamic.push_back(empty.getDynamicSize(dim));
    empty->setOperands(stillDynamic);
  });
  AttrTypeReplacer replacer;
  replacer.addReplacement([&](RankedTensorType type) {
    return std::pair<Type, WalkResult>(
        tensorType(substituted(shapeOf(type), symbols), type.getElementType()), WalkResult::skip());
  });
  replacer.addReplacement([&](SizesAttr sizes) {
    return SizesAttr::get(sizes.getContext(), substituted(sizes.getSizes(), symbols));
  });
  replacer.recursivelyReplaceElementsIn(function, /*replaceAttrs=*/true, /*replaceLocs=*/false,
                                        /*replaceTypes=*/true);
}

} // namespace

Result<Program> fixSymbols(const Program &program, const std::map<std::string, int64_t> &values) {
  Program fixed = program.clone();
  Signature &signature = fixed.signature;
  signature.symbols.clear();
  Shape symbols;
  for (const std::string &name : program.signature.symbols) {
    const auto value = values.find(name);
    if (value == values.end()) {
      symbols.push_back(SizeExpr::symbol(static_cast<int>(signature.symbols.size())));
      signature.symbols.push_back(name);
    } else if (value->second >= 0) {
      symbols.emplace_back(value->second);
    } else {
      return fail(ErrorKind::Shape, "the size '{}' cannot be {}", name, value->second);
    }
  }
  if (signature.symbols.size() == symbols.size())
    return fixed;

  for (Parameter &parameter : llvm::concat<Parameter>(signature.arguments, signature.results)) {
    parameter.shape = substituted(parameter.shape, symbols);
    parameter.strides = substituted(parameter.strides, symbols);
  }
  signature.constraints.clear();
  for (const Guard &given : program.signature.constraints) {
    const Guard guard{given.kind, given.left.substitute(symbols), given.right.substitute(symbols)};
    if (!guard.left.constant() || !guard.right.constant())
      signature.constraints.push_back(guard);
    else if (!guard.holds({}))
      return fail(ErrorKind::Shape, "'{}' needs {}, and with these sizes that would be {}",
                  signature.name, given.str(program.signature.symbols), guard.str());
  }
  substituteInGraph(fixed.function(), symbols);
  return fixed;
}

} // namespace tw::graph
