// Large constants stay in memory of their own, which MLIR neither hashes nor copies.
#pragma once

#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/BuiltinTypes.h"

#include <memory>
#include <vector>

namespace tw::graph {

/// `bytes` are in row-major order, with a bool as 0 or 1. A few become a dense attribute, which
/// prints readably. More are borrowed, and `owner` is kept for as long as the context.
mlir::ElementsAttr dataAttribute(mlir::RankedTensorType type, llvm::ArrayRef<char> bytes,
                                 std::shared_ptr<const void> owner);

/// What bytesOfConstant gives, without a copy of borrowed bytes. They may have any alignment.
class ConstantBytes {
public:
  explicit ConstantBytes(mlir::ElementsAttr constant);
  ConstantBytes(const ConstantBytes &) = delete;

  llvm::ArrayRef<uint8_t> get() const { return bytes; }

private:
  std::vector<uint8_t> copy;
  llvm::ArrayRef<uint8_t> bytes;
};

} // namespace tw::graph
