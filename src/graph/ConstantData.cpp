#include "graph/ConstantData.h"

#include "graph/GraphDialect.h"

#include "mlir/IR/AsmState.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace tw::graph {

ElementsAttr dataAttribute(RankedTensorType type, ArrayRef<char> bytes,
                           std::shared_ptr<const void> owner) {
  constexpr size_t kLargestInline = 4096;
  if (bytes.size() > kLargestInline)
    return DenseResourceElementsAttr::get(
        type, "data",
        UnmanagedAsmResourceBlob::allocateWithAlign(
            bytes, sizeof(double), [owner = std::move(owner)](void *, size_t, size_t) {}));
  if (type.getElementType().isInteger(1))
    return DenseElementsAttr::get(
        type, ArrayRef(reinterpret_cast<const bool *>(bytes.data()), bytes.size()));
  return DenseElementsAttr::getFromRawBuffer(type, bytes);
}

ConstantBytes::ConstantBytes(ElementsAttr constant) {
  if (auto resource = dyn_cast<DenseResourceElementsAttr>(constant))
    bytes = llvm::arrayRefFromStringRef(llvm::toStringRef(resource.getData()));
  else
    bytes = copy = bytesOfConstant(constant);
}

} // namespace tw::graph
