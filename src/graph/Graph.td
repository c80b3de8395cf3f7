include "graph/GraphBase.td"

def Graph_SizeOp : Op<GraphDialect, "size", [Pure]> {
  let summary = "The value of one size expression";
  let arguments = (ins SizesAttr:$size);
  let results = (outs Index:$result);
  let assemblyFormat = "$size attr-dict";
  let builders = [OpBuilder<(ins "const ::tw::SizeExpr &":$size), [{
    build($_builder, $_state, $_builder.getIndexType(),
          SizesAttr::get($_builder.getContext(), ::tw::Shape{size}));
  }]>];
  let extraClassDeclaration = [{
    const ::tw::SizeExpr &getExpr() { return getSize().getSizes().front(); }
  }];
  let hasVerifier = 1;
}

def Graph_ReshapeOp : Op<GraphDialect, "reshape", [Pure, AllElementTypesMatch<["source", "result"]>]> {
  let summary = "The same elements, in row-major order, in another shape";
  let arguments = (ins AnyRankedTensor:$source);
  let results = (outs AnyRankedTensor:$result);
  let assemblyFormat = "$source attr-dict `:` type($source) `to` type($result)";
}
