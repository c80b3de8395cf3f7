// The Toy dialect. Its text is that of MLIR's Toy tutorial, so that the tutorial's files read.
include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/OpBase.td"
include "mlir/IR/SymbolInterfaces.td"
include "mlir/Interfaces/FunctionInterfaces.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def ToyDialect : Dialect {
  let name = "toy";
  let cppNamespace = "::tw::toy";
  let summary = "Toy programs, with functions that are generic over shapes";
  let useDefaultTypePrinterParser = 1;
  let hasConstantMaterializer = 1;
}

def StructType : TypeDef<ToyDialect, "Struct"> {
  let mnemonic = "struct";
  let summary = "struct of tensors and structs";
  let parameters = (ins ArrayRefParameter<"::mlir::Type">:$fields);
  let assemblyFormat = "`<` $fields `>`";
  let genVerifyDecl = 1;
}

def ToyTensor : TensorOf<[F16, BF16, F32, F64]>;
def ToyValue : AnyTypeOf<[ToyTensor, StructType]>;

class Toy_Op<string mnemonic, list<Trait> traits = []> : Op<ToyDialect, mnemonic, traits>;

class Toy_TensorOp<string mnemonic> : Toy_Op<mnemonic, [Pure, SameOperandsAndResultElementType]> {
  let results = (outs ToyTensor:$result);
}

def Toy_ConstantOp : Toy_Op<"constant", [Pure, ConstantLike]> {
  let summary = "A literal";
  let arguments = (ins AnyAttr:$value);
  let results = (outs ToyTensor:$result);
  let assemblyFormat = "attr-dict custom<Literal>($value, type($result))";
  let hasFolder = 1;
  let hasVerifier = 1;
}

def Toy_StructConstantOp : Toy_Op<"struct_constant", [Pure, ConstantLike]> {
  let summary = "A struct literal, as nested arrays of tensors";
  let arguments = (ins ArrayAttr:$value);
  let results = (outs StructType:$result);
  let assemblyFormat = "$value attr-dict `:` qualified(type($result))";
  let hasFolder = 1;
  let hasVerifier = 1;
}

def Toy_StructAccessOp : Toy_Op<"struct_access", [Pure]> {
  let summary = "One field of a struct";
  let arguments = (ins StructType:$input, I64Attr:$index);
  let results = (outs ToyValue:$result);
  let assemblyFormat = [{
    $input `` `[` $index `]` attr-dict `:` qualified(type($input)) `->` type($result)
  }];
  let hasFolder = 1;
  let hasVerifier = 1;
}

class Toy_ElementwiseOp<string mnemonic, string what> : Toy_TensorOp<mnemonic> {
  let summary = "The elementwise " # what # " of two tensors of one shape";
  let arguments = (ins ToyTensor:$lhs, ToyTensor:$rhs);
  let assemblyFormat = [{
    $lhs `,` $rhs attr-dict `:` custom<BinaryTypes>(type($lhs), type($rhs), type($result))
  }];
}

def Toy_AddOp : Toy_ElementwiseOp<"add", "sum">;
def Toy_MulOp : Toy_ElementwiseOp<"mul", "product">;

def Toy_MatmulOp : Toy_TensorOp<"matmul"> {
  let summary = "The product of an MxK and a KxN matrix";
  let arguments = (ins ToyTensor:$lhs, ToyTensor:$rhs);
  let assemblyFormat = [{
    `(` $lhs `:` type($lhs) `,` $rhs `:` type($rhs) `)` attr-dict `to` type($result)
  }];
}

class Toy_LayoutOp<string mnemonic, string what> : Toy_TensorOp<mnemonic> {
  let summary = what;
  let arguments = (ins ToyTensor:$input);
  let assemblyFormat = "`(` $input `:` type($input) `)` attr-dict `to` type($result)";
  let hasFolder = 1;
}

def Toy_TransposeOp : Toy_LayoutOp<"transpose", "Reverses all dimensions">;

def Toy_ReshapeOp : Toy_LayoutOp<"reshape", "The same elements in another shape, or a number repeated"> {
  let hasVerifier = 1;
}

def Toy_CastOp : Toy_TensorOp<"cast"> {
  let summary = "Forgets a shape, or states one";
  let arguments = (ins ToyTensor:$input);
  let assemblyFormat = "$input attr-dict `:` type($input) `to` type($result)";
  let hasFolder = 1;
}

def Toy_PrintOp : Toy_Op<"print"> {
  let summary = "Makes a tensor the program's next result";
  let arguments = (ins ToyTensor:$input);
  let assemblyFormat = "$input attr-dict `:` type($input)";
}

class Toy_FunctionOp<string mnemonic, string what>
    : Toy_Op<mnemonic, [FunctionOpInterface, IsolatedFromAbove, HasParent<"::mlir::ModuleOp">]> {
  let summary = what;
  let arguments = (ins SymbolNameAttr:$sym_name, TypeAttrOf<FunctionType>:$function_type,
                       OptionalAttr<DictArrayAttr>:$arg_attrs,
                       OptionalAttr<DictArrayAttr>:$res_attrs);
  let regions = (region SizedRegion<1>:$body);
  let hasCustomAssemblyFormat = 1;
  let extraClassDeclaration = [{
    ::llvm::ArrayRef<::mlir::Type> getArgumentTypes() { return getFunctionType().getInputs(); }
    ::llvm::ArrayRef<::mlir::Type> getResultTypes() { return getFunctionType().getResults(); }
    ::mlir::Region *getCallableRegion() { return &getBody(); }
  }];
}

def Toy_FuncOp : Toy_FunctionOp<"func", "A function">;
def Toy_GpuFuncOp : Toy_FunctionOp<"gpu_func", "A function that another compiler outlined">;

def Toy_ReturnOp : Toy_Op<"return", [Pure, Terminator, ParentOneOf<["FuncOp", "GpuFuncOp"]>]> {
  let summary = "Ends a function";
  let arguments = (ins Variadic<ToyValue>:$values);
  let assemblyFormat = "($values^ `:` type($values))? attr-dict";
  let hasVerifier = 1;
}

class Toy_CallOp<string mnemonic, string what>
    : Toy_Op<mnemonic, [DeclareOpInterfaceMethods<SymbolUserOpInterface>]> {
  let summary = what;
  let arguments = (ins FlatSymbolRefAttr:$callee, Variadic<ToyValue>:$inputs);
  let results = (outs Variadic<ToyValue>:$outputs);
  let assemblyFormat = "$callee `(` $inputs `)` attr-dict `:` functional-type($inputs, $outputs)";
}

def Toy_GenericCallOp : Toy_CallOp<"generic_call", "Calls a function">;
def Toy_LaunchGpuOp : Toy_CallOp<"launch_gpu", "Calls a gpu_func; its grid is only a hint">;
