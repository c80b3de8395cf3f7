#ifndef TW_GRAPH_BASE_TD
#define TW_GRAPH_BASE_TD

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/OpBase.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def GraphDialect : Dialect {
  let name = "graph";
  let cppNamespace = "::tw::graph";
  let summary = "What a graph needs beyond linalg on tensors";
  let useDefaultAttributePrinterParser = 1;
}

def SizesAttr : AttrDef<GraphDialect, "Sizes"> {
  let mnemonic = "sizes";
  let summary = "A list of size expressions";
  let description = [{
    linalg's `?` has no identity, so a tensor type with one carries its whole shape as its encoding:
    `tensor<?x768xf32, #graph.sizes<"2*s0", 768>>`.
  }];
  let parameters = (ins "::tw::Shape":$sizes);
  let genAccessors = 0;
  let hasCustomAssemblyFormat = 1;
  let extraClassDeclaration = [{ const ::tw::Shape &getSizes() const; }];
}

#endif
