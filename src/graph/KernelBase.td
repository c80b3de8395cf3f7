#ifndef TW_KERNEL_BASE_TD
#define TW_KERNEL_BASE_TD

include "graph/GraphBase.td"
include "mlir/IR/EnumAttr.td"

def Combiner : I32EnumAttr<"Combiner", "how a reduction joins two values", [
  I32EnumAttrCase<"Add", 0, "add">, I32EnumAttrCase<"Mul", 1, "mul">,
  I32EnumAttrCase<"Max", 2, "max">, I32EnumAttrCase<"Min", 3, "min">,
  I32EnumAttrCase<"MaxUnsigned", 4, "maxu">, I32EnumAttrCase<"MinUnsigned", 5, "minu">,
  I32EnumAttrCase<"MaxNumber", 6, "maxnum">, I32EnumAttrCase<"MinNumber", 7, "minnum">,
  I32EnumAttrCase<"And", 8, "and">, I32EnumAttrCase<"Or", 9, "or">,
  I32EnumAttrCase<"Xor", 10, "xor">,
  // The greatest float, or any of them if one is NaN. On a CPU it is far cheaper than Max.
  I32EnumAttrCase<"MaxAny", 11, "maxany">]> {
  let cppNamespace = "::tw::kernel";
}

// A flat run of elements. Shapes and strides belong to each access.
def Buffer : MemRefRankOf<[AnyType], [1]>;

#endif
