include "graph/KernelBase.td"
include "mlir/IR/BuiltinAttributeInterfaces.td"
include "mlir/Interfaces/ControlFlowInterfaces.td"
include "mlir/Interfaces/InferTypeOpInterface.td"

def TileDialect : Dialect {
  let name = "tile";
  let cppNamespace = "::tw::tile";
  let summary = "Loops that load, compute and store tiles";
  let dependentDialects = ["::tw::kernel::KernelDialect", "::mlir::scf::SCFDialect",
                           "::mlir::arith::ArithDialect"];
  let useDefaultTypePrinterParser = 1;
}

def ViewType : TypeDef<TileDialect, "View"> {
  let mnemonic = "view";
  let parameters = (ins "::mlir::Type":$elementType);
  let assemblyFormat = "`<` $elementType `>`";
}

def Tile : StaticShapeTensorOf<[AnyType]>;

def Tile_ParallelOp : Op<TileDialect, "parallel", [
    SingleBlock, NoTerminator, RecursiveMemoryEffects]> {
  let summary = "A loop whose iterations belong to different programs";
  let description = [{
    It may stand at any depth: a program runs everything around it, and one iteration of it.
    `max_trips` bounds the number of iterations, and with `exact` is that number.
    `assignPrograms` removes these loops.
  }];
  let arguments = (ins Index:$lower, Index:$upper, I64Attr:$step, SizesAttr:$max_trips,
                       UnitAttr:$exact);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = "$lower `to` $upper `step` $step `trips` $max_trips $region attr-dict";
}

def Tile_ProgramIdOp : Op<TileDialect, "program_id", [Pure]> {
  let summary = "Which of the launch's programs this is";
  let results = (outs Index:$result);
  let assemblyFormat = "attr-dict";
}

def Tile_ScratchOp : Op<TileDialect, "scratch"> {
  let summary = "Uninitialized memory that is private to the program, and lasts as long as it";
  let results = (outs Res<Buffer, "", [MemAlloc]>:$result);
  let assemblyFormat = "attr-dict `:` type($result)";
}

def Tile_ViewOp : Op<TileDialect, "view", [Pure, SameVariadicOperandSize]> {
  let summary = "A buffer seen as an array";
  let description = [{
    The element at index (x, y) is `buffer[offset + x * strides[0] + y * strides[1]]`. It is in
    bounds if x < sizes[0] and y < sizes[1]. Indices are never negative; offsets and strides may be.
  }];
  let arguments = (ins Buffer:$buffer, Index:$offset, Variadic<Index>:$sizes,
                       Variadic<Index>:$strides);
  let results = (outs ViewType:$result);
  let assemblyFormat = [{
    $buffer `[` $offset `]` `sizes` `[` $sizes `]` `strides` `[` $strides `]` attr-dict
    `:` type($buffer) `to` type($result)
  }];
  let hasVerifier = 1;
}

class Tile_AccessOp<string mnemonic, list<Trait> traits = []>
    : Op<TileDialect, mnemonic, traits> {
  let extraClassDeclaration = [{ ViewOp getViewOp(); }];
  let extraClassDefinition = [{
    ViewOp $cppClass::getViewOp() { return getView().getDefiningOp<ViewOp>(); }
  }];
  let hasVerifier = 1;
}

def Tile_LoadOp : Tile_AccessOp<"load"> {
  let summary = "The tile of a view that starts at `indices`";
  let description = [{
    Elements out of bounds are not read, and are `padding`. Only the dimensions marked in `masked`
    can leave the bounds, and the tile's first element is always within them. `any_padding` says
    that nothing depends on those elements, so that they may have any value.
  }];
  let arguments = (ins Arg<ViewType, "", [MemRead]>:$view, Variadic<Index>:$indices,
                       DenseBoolArrayAttr:$masked, TypedAttrInterface:$padding,
                       UnitAttr:$any_padding);
  let results = (outs Tile:$result);
  let assemblyFormat = [{
    $view `[` $indices `]` `masked` $masked `pad` `(` $padding `)` attr-dict
    `:` type($view) `to` type($result)
  }];
}

def Tile_GatherOp : Tile_AccessOp<"gather", [AttrSizedOperandSegments]> {
  let summary = "A tile.load whose elements are moved by `offsets`, and left out by `predicate`";
  let description = [{
    Both have the result's shape, and one of them may be missing. `offsets` count elements of the
    buffer. Where `predicate` is false, as out of bounds, memory is not touched and the element is
    `padding`. A back end sees from a tile.broadcast or tile.splat along which dimensions either is
    the same, and there it can still read whole vectors.
  }];
  let arguments = (ins Arg<ViewType, "", [MemRead]>:$view, Variadic<Index>:$indices,
                       DenseBoolArrayAttr:$masked, Optional<StaticShapeTensorOf<[I64]>>:$offsets,
                       Optional<StaticShapeTensorOf<[I1]>>:$predicate,
                       TypedAttrInterface:$padding);
  let results = (outs Tile:$result);
  let assemblyFormat = [{
    $view `[` $indices `]` `masked` $masked (`plus` `(` $offsets^ `:` type($offsets) `)`)?
    (`if` `(` $predicate^ `:` type($predicate) `)`)? `pad` `(` $padding `)` attr-dict
    `:` type($view) `to` type($result)
  }];
}

def Tile_StoreOp : Tile_AccessOp<"store"> {
  let summary = "Writes the elements of a tile that are in bounds, as tile.load reads them";
  let arguments = (ins Tile:$value, Arg<ViewType, "", [MemWrite]>:$view, Variadic<Index>:$indices,
                       DenseBoolArrayAttr:$masked);
  let assemblyFormat = [{
    $value `,` $view `[` $indices `]` `masked` $masked attr-dict `:` type($value) `to` type($view)
  }];
}

def Tile_PrefetchOp : Op<TileDialect, "prefetch"> {
  let summary = "Asks for `count` elements from `offset` on to be cached. They need not exist.";
  let arguments = (ins Buffer:$buffer, Index:$offset, I64Attr:$count);
  let assemblyFormat = "$buffer `[` $offset `]` `count` $count attr-dict `:` type($buffer)";
}

def Tile_IotaOp : Op<TileDialect, "iota", [Pure]> {
  let summary = "The integers 0, 1, 2, ...";
  let results = (outs 1DTensorOf<[I32, I64]>:$result);
  let assemblyFormat = "attr-dict `:` type($result)";
}

def Tile_SplatOp : Op<TileDialect, "splat", [Pure]> {
  let summary = "A tile with one scalar everywhere";
  let arguments = (ins AnyType:$scalar);
  let results = (outs Tile:$result);
  let assemblyFormat = "$scalar attr-dict `:` type($scalar) `to` type($result)";
}

def Tile_BroadcastOp : Op<TileDialect, "broadcast", [Pure]> {
  let summary = "Repeats a tile along new dimensions";
  let description = [{ Source dimension d becomes result dimension `dims[d]`. `dims` ascends. }];
  let arguments = (ins Tile:$source, DenseI64ArrayAttr:$dims);
  let results = (outs Tile:$result);
  let assemblyFormat = "$source `dims` $dims attr-dict `:` type($source) `to` type($result)";
  let hasVerifier = 1;
}

def Tile_ExchangeOp : Op<TileDialect, "exchange", [Pure, AllTypesMatch<["source", "result"]>]> {
  let summary = "Element i is the source's element `i xor bits`. The length is a power of two.";
  let arguments = (ins 1DTensorOf<[AnyType]>:$source, I64Attr:$bits);
  let results = (outs Tile:$result);
  let assemblyFormat = "$source `by` $bits attr-dict `:` type($source)";
}

def Tile_DotOp : Op<TileDialect, "dot", [Pure, AllTypesMatch<["accumulator", "result"]>]> {
  let summary = "accumulator + lhs * rhs, for M x K and K x N matrices";
  let description = [{
    f16 and bf16 operands have an f32 accumulator; otherwise all types are the same. With `tf32`,
    f32 operands may be rounded to TF32.
  }];
  let arguments = (ins Tile:$lhs, Tile:$rhs, Tile:$accumulator, UnitAttr:$tf32);
  let results = (outs Tile:$result);
  let assemblyFormat = [{
    $lhs `,` $rhs `,` $accumulator attr-dict `:` type($lhs) `,` type($rhs) `to` type($result)
  }];
  let hasVerifier = 1;
}

def Words : 2DTensorOf<[I32]>;

def Tile_GroupOp : Op<TileDialect, "group", [Pure]> {
  let summary = "Joins each 2 or 4 neighbours along `dim` into a 32-bit word, the first lowest";
  let description = [{ Zeros fill the last word. }];
  let arguments = (ins 2DTensorOf<[I8, I16, BF16]>:$source, I64Attr:$dim);
  let results = (outs Words:$result);
  let assemblyFormat = "$source `along` $dim attr-dict `:` type($source) `to` type($result)";
  let hasVerifier = 1;
}

def Tile_WordDotOp : Op<TileDialect, "word_dot", [
    Pure, AllTypesMatch<["accumulator", "result"]>]> {
  let summary = "A tile.dot whose operands were grouped along the depth";
  let description = [{ The words hold ui8, si8, si16 or bf16, and the sums are i32 or f32. }];
  let arguments = (ins Words:$lhs, Words:$rhs, Tile:$accumulator, TypeAttr:$lhs_element,
                       TypeAttr:$rhs_element);
  let results = (outs Tile:$result);
  let assemblyFormat = [{
    $lhs `of` $lhs_element `,` $rhs `of` $rhs_element `,` $accumulator attr-dict
    `:` type($lhs) `,` type($rhs) `to` type($result)
  }];
  let hasVerifier = 1;
}

def Tile_ReduceOp : Op<TileDialect, "reduce", [Pure]> {
  let summary = "Combines a tile along `dims`, which ascend, in any order, and drops them";
  let arguments = (ins Combiner:$combiner, Tile:$source, DenseI64ArrayAttr:$dims);
  let results = (outs Tile:$result);
  let assemblyFormat = [{
    $combiner $source `dims` $dims attr-dict `:` type($source) `to` type($result)
  }];
  let hasVerifier = 1;
}

def Tile_ScanOp : Op<TileDialect, "scan", [Pure, AllTypesMatch<["source", "result"]>]> {
  let summary = "Combines each element with all before it along `dim`, in any order";
  let description = [{ `total` is the last of the results along `dim`, which it lacks. }];
  let arguments = (ins Combiner:$combiner, Tile:$source, I64Attr:$dim);
  let results = (outs Tile:$result, Tile:$total);
  let assemblyFormat = [{
    $combiner $source `along` $dim attr-dict `:` type($source) `to` type($total)
  }];
  let hasVerifier = 1;
}
