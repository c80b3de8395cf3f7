#include "compiler/OptDriver.h"

#include "compiler/Passes.h"
#include "frontend/gpu/Attach.h"
#include "frontend/gpu/GpuFile.h"
#include "frontend/toy/Passes.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "mlir/Transforms/Passes.h"

using namespace mlir;

namespace tw {

bool runOptDriver(int argc, char **argv) {
  DialectRegistry registry;
  registry.insert<tensor::TensorDialect>();
  frontend::registerGpuDialects(registry);
  frontend::registerAttachPasses();
  registerPasses(registry);
  registerCanonicalizerPass();
  registerCSEPass();
  registerSymbolDCEPass();
  toy::registerPasses(registry);
  return succeeded(MlirOptMain(argc, argv, "Tilewright's passes on MLIR\n", registry));
}

} // namespace tw
