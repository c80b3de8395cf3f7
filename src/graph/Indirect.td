include "graph/GraphBase.td"
include "mlir/Interfaces/InferTypeOpInterface.td"

def IndirectDialect : Dialect {
  let name = "indirect";
  let cppNamespace = "::tw::indirect";
  let summary = "Ops that write to places which data name";
}

// In a graph

def Indirect_EitherOp : Op<IndirectDialect, "either", [
    Pure, AllTypesMatch<["portable", "direct", "result"]>]> {
  let summary = "One array in two forms, of which only `direct` may need this dialect's other ops";
  let arguments = (ins AnyRankedTensor:$portable, AnyRankedTensor:$direct);
  let results = (outs AnyRankedTensor:$result);
  let assemblyFormat = "$portable `or` $direct attr-dict `:` type($result)";
}

def Indirect_SortRowsOp : Op<IndirectDialect, "sort_rows", [Pure]> {
  let summary = "Each row's keys in order, or their positions. It is stable, and NaN is the greatest.";
  let arguments = (ins 2DTensorOf<[AnyType]>:$keys, UnitAttr:$is_unsigned, UnitAttr:$descends,
                       UnitAttr:$gives_positions);
  let results = (outs 2DTensorOf<[AnyType]>:$result);
  let assemblyFormat = "$keys attr-dict `:` type($keys) `to` type($result)";
}

def Indirect_ScatterOp : Op<IndirectDialect, "scatter", [Pure, AllTypesMatch<["base", "result"]>]> {
  let summary = "`base`, after each update in turn has gone to the place along `dim` that it names";
  let description = [{
    `indices` and `updates` have one shape, which is that of `base` but for `dim`. An update replaces
    what is there, or joins it through the kernel::Combiner of that name. One whose index is out of
    range is dropped.
  }];
  let arguments = (ins AnyRankedTensor:$base, RankedTensorOf<[I64]>:$indices,
                       AnyRankedTensor:$updates, I64Attr:$dim, OptionalAttr<StrAttr>:$combiner);
  let results = (outs AnyRankedTensor:$result);
  let assemblyFormat = [{
    $updates `at` $indices `along` $dim `into` $base attr-dict
    `:` type($updates) `,` type($indices) `,` type($base)
  }];
}

// In a kernel. It has one of these, one reduced axis and no reduction, and what it writes follows
// from the op's result alone.

def Indirect_SortOp : Op<IndirectDialect, "sort", [Pure]> {
  let summary = "The signed keys along the reduced axis in stable order, or their positions";
  let description = [{
    `position` is the index along that axis. `ties` has the first and the last key of each range
    whose keys count as equal.
  }];
  let arguments = (ins AnyTypeOf<[I8, I16, I32, I64]>:$key, AnyTypeOf<[I32, I64]>:$position,
                       DenseI64ArrayAttr:$ties, UnitAttr:$gives_positions);
  let results = (outs AnyTypeOf<[I8, I16, I32, I64]>:$result);
  let assemblyFormat = [{
    $key `at` $position attr-dict `:` type($key) `,` type($position) `to` type($result)
  }];
}

def Indirect_SendOp : Op<IndirectDialect, "send", [Pure, AllTypesMatch<["value", "result"]>]> {
  let summary = "Has the write take `place` for its index along the reduced axis, if `condition` holds";
  let description = [{ With a combiner, the result is `value` joined with what lies there. }];
  let arguments = (ins AnyType:$value, I64:$place, I1:$condition, OptionalAttr<StrAttr>:$combiner);
  let results = (outs AnyType:$result);
  let assemblyFormat = "$value `to` $place `if` $condition attr-dict `:` type($value)";
}
