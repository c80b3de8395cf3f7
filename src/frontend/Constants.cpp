#include "frontend/Constants.h"

#include "graph/Diagnostics.h"

#include "mlir/IR/DialectResourceBlobManager.h"

using namespace mlir;

namespace tw::frontend {

Status checkConstantData(ElementsAttr data, int64_t elementBytes) {
  if (isa<DenseIntOrFPElementsAttr>(data))
    return {};
  auto resource = dyn_cast<DenseResourceElementsAttr>(data);
  if (!resource)
    return fail(ErrorKind::Unsupported, "the value of a constant must be dense or dense_resource");
  if (const int64_t bytes = data.getNumElements() * elementBytes;
      std::ssize(resource.getData()) != bytes)
    return fail(ErrorKind::Input, "the resource '{}' has {} bytes, but {} takes {}",
                resource.getRawHandle().getKey().str(), resource.getData().size(),
                printed(data.getType()), bytes);
  return {};
}

} // namespace tw::frontend
