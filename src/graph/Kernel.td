include "graph/KernelBase.td"
include "mlir/IR/BuiltinAttributeInterfaces.td"
include "mlir/Interfaces/InferTypeOpInterface.td"

def KernelDialect : Dialect {
  let name = "kernel";
  let cppNamespace = "::tw::kernel";
  let summary = "Fused groups, as scalar formulas over named axes";
  let dependentDialects = ["::tw::graph::GraphDialect"];
}

class ElementOf<string buffer, string element> : TypesMatchWith<
  "the element has the buffer's type", buffer, element,
  "::llvm::cast<::mlir::MemRefType>($_self).getElementType()">;

def Kernel_ReadOp : Op<KernelDialect, "read", [
    Pure, AttrSizedOperandSegments, ElementOf<"buffer", "result">]> {
  let summary = "The element at a linear function of the axes";
  let description = [{
    `at` holds a stride for each axis of the kernel, then an offset. A gather adds `shift` to that.
    Unless all `conditions` hold, memory is not touched and the result is `padding`, or zero.
  }];
  let arguments = (ins Buffer:$buffer, SizesAttr:$at, Optional<I64>:$shift,
                       Variadic<I1>:$conditions, OptionalAttr<TypedAttrInterface>:$padding);
  let results = (outs AnyType:$result);
  let assemblyFormat = [{
    $buffer `` $at (`+` $shift^)? (`if` $conditions^)? (`pad` `(` $padding^ `)`)? attr-dict
    `:` type($buffer)
  }];
  let builders = [OpBuilder<(ins "::mlir::Value":$buffer, "::tw::graph::SizesAttr":$at), [{
    build($_builder, $_state, ::llvm::cast<::mlir::MemRefType>(buffer.getType()).getElementType(),
          buffer, at, {}, ::mlir::ValueRange(), {});
  }]>];
  let extraClassDeclaration = [{
    bool isPlain() { return getNumOperands() == 1; }
  }];
}

def Kernel_IndexOp : Op<KernelDialect, "index", [Pure]> {
  let summary = "A linear function of the axes, given as in kernel.read. It wraps.";
  let arguments = (ins SizesAttr:$at);
  let results = (outs AnyTypeOf<[I32, I64]>:$result);
  let assemblyFormat = "$at attr-dict `:` type($result)";
}

def Kernel_WithinOp : Op<KernelDialect, "within", [Pure]> {
  let summary = "Whether a linear function of the axes is at least 0, and below `end` if given";
  let arguments = (ins SizesAttr:$at, OptionalAttr<SizesAttr>:$end);
  let results = (outs I1:$result);
  let assemblyFormat = "$at (`below` $end^)? attr-dict";
}

def Kernel_ReduceOp : Op<KernelDialect, "reduce", [Pure, SameOperandsAndResultType]> {
  let summary = "Combines a value along all reduced axes of the kernel, or along its inner axis";
  let arguments = (ins Combiner:$combiner, AnyType:$input, UnitAttr:$inner);
  let results = (outs AnyType:$result);
  let assemblyFormat = "$combiner (`inner` $inner^)? $input attr-dict `:` type($input)";
}

def Kernel_ScanOp : Op<KernelDialect, "scan", [Pure, SameOperandsAndResultType]> {
  let summary = "Combines a value with all before it along the kernel's one reduced axis";
  let arguments = (ins Combiner:$combiner, AnyType:$input);
  let results = (outs AnyType:$result);
  let assemblyFormat = "$combiner $input attr-dict `:` type($input)";
}

def Kernel_WriteOp : Op<KernelDialect, "write", [ElementOf<"buffer", "value">]> {
  let summary = "Sets the element at a linear function of the axes, given as in kernel.read";
  let arguments = (ins AnyType:$value, Arg<Buffer, "", [MemWrite]>:$buffer, SizesAttr:$at);
  let assemblyFormat = "$value `,` $buffer `` $at attr-dict `:` type($buffer)";
}

def Kernel_TemporaryOp : Op<KernelDialect, "temporary"> {
  let summary = "In the host function: a buffer that kernels pass to each other";
  let arguments = (ins SizesAttr:$shape);
  let results = (outs Res<Buffer, "", [MemAlloc]>:$result);
  let assemblyFormat = "$shape attr-dict `:` type($result)";
}

def Kernel_ConstantOp : Op<KernelDialect, "constant", [Pure]> {
  let summary = "In the host function: a buffer of data";
  let arguments = (ins ElementsAttr:$data);
  let results = (outs Buffer:$result);
  let assemblyFormat = "attr-dict $data `as` type($result)";
}

def Kernel_FaultOp : Op<KernelDialect, "fault"> {
  let summary = "In the host function: one i32 that is 0, until a kernel sets it to fail the call";
  let arguments = (ins StrAttr:$message);
  let results = (outs Res<Buffer, "", [MemAlloc]>:$result);
  let assemblyFormat = "$message attr-dict `:` type($result)";
}
