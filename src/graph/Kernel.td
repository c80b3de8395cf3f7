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

def Kernel_ReadOp : Op<KernelDialect, "read", [Pure, ElementOf<"buffer", "result">]> {
  let summary = "The element at a linear function of the axes";
  let description = [{ `at` holds a stride for each axis of the kernel, then an offset. }];
  let arguments = (ins Buffer:$buffer, SizesAttr:$at);
  let results = (outs AnyType:$result);
  let assemblyFormat = "$buffer `` $at attr-dict `:` type($buffer)";
}

def Kernel_IndexOp : Op<KernelDialect, "index", [Pure]> {
  let summary = "A linear function of the axes, given as in kernel.read";
  let arguments = (ins SizesAttr:$at);
  let results = (outs I64:$result);
  let assemblyFormat = "$at attr-dict";
}

def Kernel_ReduceOp : Op<KernelDialect, "reduce", [Pure, SameOperandsAndResultType]> {
  let summary = "Combines a value along all reduced axes of the kernel";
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
