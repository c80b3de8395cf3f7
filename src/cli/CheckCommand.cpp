#include "cli/ProgramOptions.h"
#include "support/Faults.h"
#include "support/Text.h"

namespace tw::cli {
namespace {

Result<std::string> checkModules(const ProgramOptions &program, const frontend::Source &source) {
  TW_TRY(const GpuModuleOptions options, program.gpuModuleOptions());
  TW_TRY(const std::vector<Artifact> checked, checkGpuModules(source, options));
  std::string report;
  for (const Artifact &module : checked)
    report += fmt::format("{}: ok for {}\n", printable(module.module), module.target);
  return report;
}

/// A back end verifies the kernels that it generates before it hands them on.
Result<std::string> checkKernels(const ProgramOptions &program, const frontend::Source &source) {
  TW_TRY(const auto functions, frontend::loadPrograms(source, program.loadOptions()));
  TW_TRY(const CompileOptions options, program.compileOptions());
  std::string report;
  std::vector<Error> faults;
  for (const graph::Program &function : functions)
    for (const Target &target : options.targets) {
      CompileOptions forOne = options;
      forOne.targets = {target};
      const std::string_view stage = target.backend == BackendKind::CuTile ? "cutile" : "llvm";
      if (const Result<std::string> code = emitStage(function, forOne, stage); !code)
        faults.push_back(code.error());
      report += fmt::format("{}: ok for {}\n", printable(function.signature.name), target.str());
    }
  TW_CHECK(allOf(faults));
  return report;
}

Status check(const ProgramOptions &program) {
  TW_TRY(const frontend::Source source, program.readSource());
  TW_TRY(const std::string report, frontend::holdsGpuModules(source)
                                       ? checkModules(program, source)
                                       : checkKernels(program, source));
  return writeOutput("", report);
}

} // namespace

Command checkCommand() {
  auto program = std::make_shared<ProgramOptions>();
  const auto checkUsage = [program]() -> Status {
    if (program->isModule())
      return fail(ErrorKind::Input, "a .twm is compiled already: check takes its source");
    return program->checkUsage();
  };
  return {"check", "Say whether each target can run a program or a gpu.module, and why not",
          program->optionsAnd({}), [program] { return check(*program); }, checkUsage};
}

} // namespace tw::cli
