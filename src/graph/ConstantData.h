// Large constants stay in memory of their own, which MLIR neither hashes nor copies. The largest
// go to a disk (runtime/DiskBuffer.h), and take memory only while they are read.
#pragma once

#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/BuiltinTypes.h"

#include <memory>
#include <vector>

namespace tw::graph {

/// `bytes` are in row-major order, with a bool as 0 or 1. A few become a dense attribute, which
/// prints readably. More may be borrowed, and `owner` kept for as long as the context.
mlir::ElementsAttr dataAttribute(mlir::RankedTensorType type, llvm::ArrayRef<char> bytes,
                                 std::shared_ptr<const void> owner);

/// Attributes of dataAttribute that lose their bytes with this object, and not with the context.
class TemporaryData {
public:
  TemporaryData() = default;
  TemporaryData(TemporaryData &&) = default;
  ~TemporaryData();

  mlir::ElementsAttr add(mlir::ElementsAttr data) { return attributes.emplace_back(data); }

private:
  std::vector<mlir::ElementsAttr> attributes;
};

/// What bytesOfConstant gives, without a copy of borrowed bytes. They may have any alignment.
class ConstantBytes {
public:
  explicit ConstantBytes(mlir::ElementsAttr constant);
  ConstantBytes(const ConstantBytes &) = delete;
  ~ConstantBytes();

  llvm::ArrayRef<uint8_t> get() const { return bytes; }
  /// Goes through them in order, with only one piece in memory at a time.
  void forEachPiece(llvm::function_ref<void(std::string_view)> use) const;

private:
  std::vector<uint8_t> copy;
  llvm::ArrayRef<uint8_t> bytes;
  bool isOnDisk = false;
};

} // namespace tw::graph
