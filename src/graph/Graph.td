include "graph/GraphBase.td"
include "mlir/IR/BuiltinAttributeInterfaces.td"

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

def Graph_SliceOp : Op<GraphDialect, "slice", [Pure, AllElementTypesMatch<["source", "result"]>,
                                               AllRanksMatch<["source", "result"]>]> {
  let summary = "result[i, j] = source[starts[0] + steps[0] * i, starts[1] + steps[1] * j]";
  let description = [{
    A step may be negative. Without `padding`, every index is in range. With it, those out of range
    give that scalar, so a slice that starts at -1 and is longer by 2 pads both ends.
  }];
  let arguments = (ins AnyRankedTensor:$source, SizesAttr:$starts, DenseI64ArrayAttr:$steps,
                       OptionalAttr<TypedAttrInterface>:$padding);
  let results = (outs AnyRankedTensor:$result);
  let assemblyFormat = [{
    $source `from` $starts `by` $steps (`pad` `(` $padding^ `)`)? attr-dict
    `:` type($source) `to` type($result)
  }];
  let hasVerifier = 1;
}

def Graph_ConcatOp : Op<GraphDialect, "concat", [Pure, SameOperandsAndResultElementType]> {
  let summary = "Its inputs, one after another along `dim`";
  let arguments = (ins Variadic<AnyRankedTensor>:$inputs, I64Attr:$dim);
  let results = (outs AnyRankedTensor:$result);
  let assemblyFormat = "$inputs `along` $dim attr-dict `:` type($inputs) `to` type($result)";
  let hasVerifier = 1;
}

def Graph_ScanOp : Op<GraphDialect, "scan", [Pure, AllTypesMatch<["source", "result"]>]> {
  let summary = "Each element, combined with all before it along `dim`";
  let arguments = (ins StrAttr:$combiner, AnyRankedTensor:$source, I64Attr:$dim);
  let results = (outs AnyRankedTensor:$result);
  let description = [{ `combiner` is the name of a kernel::Combiner, such as "add" or "mul". }];
  let assemblyFormat = "$combiner $source `along` $dim attr-dict `:` type($source)";
  let hasVerifier = 1;
}

def Graph_RefuseOp : Op<GraphDialect, "refuse"> {
  let summary = "Makes the call fail with `message`, if the one element of `condition` is true";
  let description = [{ The rest of the graph still runs, and must be safe either way. }];
  let arguments = (ins 0DTensorOf<[I1]>:$condition, StrAttr:$message);
  let assemblyFormat = "$message `if` $condition attr-dict `:` type($condition)";
}
