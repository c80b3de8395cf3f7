#include "graph/ConstantData.h"

#include "graph/GraphDialect.h"
#include "runtime/DiskBuffer.h"

#include "mlir/IR/AsmState.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "llvm/ADT/StringExtras.h"

#include <mutex>

using namespace mlir;

namespace tw::graph {

namespace {

/// Where the constants that are on a disk start. A blob cannot say so in a way that one from a
/// user's file could not, and other pages lose their contents if they are released.
class DiskConstants {
public:
  static DiskConstants &all() {
    static auto *const instance = new DiskConstants; // Contexts may outlive static objects.
    return *instance;
  }

  /// Nothing if no disk has room.
  std::optional<AsmResourceBlob> copyOf(std::string_view bytes) {
    const std::shared_ptr<runtime::DiskBuffer> buffer = runtime::DiskBuffer::create(bytes.size());
    if (!buffer)
      return std::nullopt;
    for (const std::string_view piece : runtime::piecesOf(buffer->bytes())) {
      const size_t offset = piece.data() - buffer->data();
      bytes.copy(buffer->data() + offset, piece.size(), offset);
      runtime::MappedFile::release(piece);
    }
    const std::scoped_lock lock(mutex);
    starts.insert(buffer->data());
    return UnmanagedAsmResourceBlob::allocateWithAlign(ArrayRef(buffer->data(), bytes.size()),
                                                       sizeof(double),
                                                       [this, buffer](void *start, size_t, size_t) {
                                                         const std::scoped_lock lock(mutex);
                                                         starts.erase(start);
                                                       });
  }

  bool contains(const void *start) {
    const std::scoped_lock lock(mutex);
    return starts.contains(start);
  }

private:
  std::mutex mutex;
  DenseSet<const void *> starts;
};

AsmResourceBlob blobOf(ArrayRef<char> bytes, std::shared_ptr<const void> owner) {
  constexpr size_t kSmallestOnDisk = 256 << 10;
  if (bytes.size() >= kSmallestOnDisk)
    if (std::optional<AsmResourceBlob> blob = DiskConstants::all().copyOf(llvm::toStringRef(bytes)))
      return std::move(*blob);
  return UnmanagedAsmResourceBlob::allocateWithAlign(
      bytes, sizeof(double), [owner = std::move(owner)](void *, size_t, size_t) {});
}

} // namespace

ElementsAttr dataAttribute(RankedTensorType type, ArrayRef<char> bytes,
                           std::shared_ptr<const void> owner) {
  constexpr size_t kLargestInline = 4096;
  if (bytes.size() > kLargestInline)
    return DenseResourceElementsAttr::get(type, "data", blobOf(bytes, std::move(owner)));
  if (type.getElementType().isInteger(1))
    return DenseElementsAttr::get(
        type, ArrayRef(reinterpret_cast<const bool *>(bytes.data()), bytes.size()));
  return DenseElementsAttr::getFromRawBuffer(type, bytes);
}

TemporaryData::~TemporaryData() {
  for (const ElementsAttr data : attributes)
    if (auto resource = dyn_cast<DenseResourceElementsAttr>(data))
      resource.getRawHandle().getResource()->setBlob({});
}

ConstantBytes::ConstantBytes(ElementsAttr constant) {
  if (auto resource = dyn_cast<DenseResourceElementsAttr>(constant))
    bytes = llvm::arrayRefFromStringRef(llvm::toStringRef(resource.getData()));
  else
    bytes = copy = bytesOfConstant(constant);
  isOnDisk = DiskConstants::all().contains(bytes.data());
}

ConstantBytes::~ConstantBytes() {
  if (isOnDisk)
    runtime::MappedFile::release(llvm::toStringRef(bytes));
}

void ConstantBytes::forEachPiece(llvm::function_ref<void(std::string_view)> use) const {
  for (const std::string_view piece : runtime::piecesOf(llvm::toStringRef(bytes))) {
    use(piece);
    if (isOnDisk)
      runtime::MappedFile::release(piece);
  }
}

} // namespace tw::graph
