"""Variants of ROCDL's matrix ops, in the notation of nvvm_variants.py."""

import ctypes
import itertools
import re

from nvvm_variants import op_names, type_of, values

GFX1250 = """
f32.16x16x4.f32 %v2f32, %v2f32, %v8f32 => vector<8xf32>
f32.16x16x32.f16 %v16f16, %v16f16, %v8f32 => vector<8xf32>
f32.16x16x32.bf16 %v16bf16, %v16bf16, %v8f32 => vector<8xf32>
f16.16x16x32.f16 %v16f16, %v16f16, %v8f16 => vector<8xf16>
bf16.16x16x32.bf16 %v16bf16, %v16bf16, %v8bf16 => vector<8xbf16>
bf16f32.16x16x32.bf16 %v16bf16, %v16bf16, %v8f32 => vector<8xbf16>
f32.16x16x64.`fp8|bf8`_`fp8|bf8` %v8i32, %v8i32, %v8f32 => vector<8xf32>
f16.16x16x64.`fp8|bf8`_`fp8|bf8` %v8i32, %v8i32, %v8f16 => vector<8xf16>
f32.16x16x128.`fp8|bf8`_`fp8|bf8` %v16i32, %v16i32, %v8f32 => vector<8xf32>
f16.16x16x128.`fp8|bf8`_`fp8|bf8` %v16i32, %v16i32, %v8f16 => vector<8xf16>
i32.16x16x64.iu8 %v8i32, %v8i32, %v8i32 => vector<8xi32>
scale.f32.16x16x128.f8f6f4 %v16i32, %v16i32, %v8f32, %i32, %i32 => vector<8xf32>
scale16.f32.16x16x128.f8f6f4 %v16i32, %v16i32, %v8f32, %i64, %i64 => vector<8xf32>
scale.f32.32x16x128.f4 %v16i32, %v8i32, %v16f32, %i32, %i32 => vector<16xf32>
scale16.f32.32x16x128.f4 %v16i32, %v8i32, %v16f32, %i64, %i64 => vector<16xf32>
"""
# Each op, with the operands and the sums that some chip or size of wave takes.
RDNA = [
    ("f32.16x16x16.f16", "v16f16 v8f16 v4f16", "8xf32 4xf32"),
    ("f32.16x16x16.bf16", "v16i16 v8i16 v4i16", "8xf32 4xf32"),
    ("f16.16x16x16.f16", "v16f16 v8f16 v4f16", "16xf16 8xf16 4xf16"),
    ("bf16.16x16x16.bf16", "v16i16 v8i16 v4i16", "16xi16 8xi16 4xi16"),
    ("i32.16x16x16.iu8", "v4i32 v2i32 i32", "8xi32 4xi32"),
    ("i32.16x16x16.iu4", "v2i32 i32", "8xi32 4xi32"),
    ("i32.16x16x32.iu4", "v2i32 i32", "8xi32 4xi32"),
    ("f32.16x16x16.`fp8|bf8`_`fp8|bf8`", "v2i32 i32", "8xf32 4xf32"),
]


def operand_types(op):
    """As LLVM declares the op's intrinsic: v4f16, i32 and so on."""
    llvm = ctypes.CDLL("/usr/lib/llvm-22/lib/libLLVM.so")
    llvm.LLVMGetGlobalContext.restype = llvm.LLVMIntrinsicGetType.restype = ctypes.c_void_p
    llvm.LLVMPrintTypeToString.restype = ctypes.c_char_p
    name = op.replace("rocdl", "llvm.amdgcn").encode()
    number = llvm.LLVMLookupIntrinsicID(name, ctypes.c_size_t(len(name)))
    context = ctypes.c_void_p(llvm.LLVMGetGlobalContext())
    signature = llvm.LLVMIntrinsicGetType(context, number, None, ctypes.c_size_t(0))
    text = llvm.LLVMPrintTypeToString(ctypes.c_void_p(signature)).decode()
    for theirs, ours in {"bfloat": "bf16", "half": "f16", "float": "f32", "double": "f64"}.items():
        text = text.replace(theirs, ours)
    return re.sub(r"<(\d+) x (\w+)>", r"v\1\2", text).partition("(")[2].rstrip(")").split(", ")


def matrix_ops():
    return [op for op in op_names("ROCDL") if re.match(r"rocdl\.(mfma|smfmac|wmma)\.", op)]


def typed(op):
    return op.replace(" => ", " : (@*) -> @r => ")


def all_templates():
    templates = [typed(f"rocdl.wmma.{line}") for line in GFX1250.strip().splitlines()]
    for op, inputs, results in RDNA:
        for a, sums in itertools.product(inputs.split(), results.split()):
            c = "v" + sums.replace("x", "")
            templates.append(typed(f"rocdl.wmma.{op} %{a}, %{a}, %{c} => vector<{sums}>"))
    for op in matrix_ops():
        if ".wmma." in op:
            continue
        if ".scale." in op:  # LLVM declares no one type for these.
            types = ["v8i32", "v8i32", "v4f32" if "16x16" in op else "v16f32", *["i32"] * 6]
        else:
            types = operand_types(op)
        operands = values(types[:3] + ["i32_0"] * (len(types) - 3))
        templates.append(typed(f"{op} {operands} => {type_of(types[2])}"))
    return templates
