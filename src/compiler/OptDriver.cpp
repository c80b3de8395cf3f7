#include "compiler/OptDriver.h"

#include "compiler/Passes.h"
#include "frontend/MlirFile.h"
#include "frontend/MlirText.h"
#include "frontend/Survive.h"
#include "frontend/gpu/Attach.h"
#include "frontend/gpu/GpuFile.h"
#include "frontend/linalg/ScheduleText.h"
#include "frontend/toy/Passes.h"
#include "support/FileWriting.h"
#include "support/Files.h"
#include "support/Text.h"

#include "mlir/Bytecode/BytecodeReader.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "mlir/Transforms/Passes.h"

using namespace mlir;

namespace tw {
namespace {

/// MLIR's driver, on text whose schedules are kept aside so that their keys stay in order.
Result<bool> optimize(const std::string &input, const std::string &output,
                      DialectRegistry &registry, const MlirOptMainConfig &config) {
  frontend::Source source{input == "-" ? "<stdin>" : input};
  TW_TRY(source.text, readTextFile(input == "-" ? "/dev/stdin" : input));
  std::string text(frontend::textOf(source));
  TW_TRY(const std::vector<Entry> schedules, frontend::cutSchedules(text, source.name));
  if (!schedules.empty() && config.shouldEmitBytecode())
    return fail(ErrorKind::Schedule, "bytecode cannot keep the order of a schedule's keys")
        .at(schedules.front().location);
  if (!isBytecode(llvm::MemoryBufferRef(text, source.name)))
    TW_CHECK(frontend::checkLimits(text, source.name));

  std::string printed;
  llvm::raw_string_ostream stream(printed);
  bool isDone = false;
  const Status survived = survive([&] {
    isDone = succeeded(
        MlirOptMain(stream, llvm::MemoryBuffer::getMemBuffer(text, source.name), registry, config));
  });
  if (!survived)
    return fail(ErrorKind::Input, "MLIR cannot handle this file: {}", survived.error().message)
        .at({source.name});
  printed = frontend::pasteSchedules(printed, schedules);
  if (output == "-")
    TW_CHECK(writeToStandardOutput(printed));
  else if (isDone)
    TW_CHECK(writeFile(output, printed));
  return isDone;
}

} // namespace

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
  const auto [input, output] =
      registerAndParseCLIOptions(argc, argv, "Tilewright's passes on MLIR\n", registry);
  const MlirOptMainConfig config = MlirOptMainConfig::createFromCLOptions();
  if (config.shouldShowDialects() || config.shouldListPasses())
    return succeeded(MlirOptMain(argc, argv, input, output, registry));
  const Result<bool> isDone = optimize(input, output, registry, config);
  if (!isDone)
    llvm::errs() << isDone.error().str() << "\n";
  return isDone.value_or(false);
}

} // namespace tw
