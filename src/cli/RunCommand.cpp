#include "cli/Arguments.h"
#include "cli/ArrayText.h"
#include "cli/Npy.h"
#include "cli/ProgramOptions.h"
#include "cli/Progress.h"
#include "reference/Reference.h"
#include "runtime/Executable.h"

#include <algorithm>

namespace tw::cli {
namespace {

/// A terminal gets only the edges of a larger array.
constexpr int64_t kMaxElementsOnTerminal = 1000;

struct Run {
  ProgramOptions source;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  bool wantsCheck = false;

  Status checkUsage() const {
    if (source.targets.size() > 1)
      return fail(ErrorKind::Input, "run takes one target");
    if (wantsCheck && source.isModule())
      return fail(ErrorKind::Input, "--check needs the program's source, which a .twm lacks");
    return source.checkUsage();
  }

  Status run() {
    TW_TRY(const runtime::Module module, source.isModule() ? openModule() : compileSource());
    TW_TRY(const runtime::Function *function, module.function(source.entry));
    const Signature &signature = function->signature;
    if (!outputs.empty() && outputs.size() != signature.results.size())
      return fail(ErrorKind::Input, "'{}' needs one -o for each of its {} results, but has {}",
                  signature.name, signature.results.size(), outputs.size())
          .note("it gives {}", describe(signature.results, signature));
    TW_TRY(const auto executable, runtime::Executable::load(*function, device));
    TW_TRY(arguments, makeArguments(signature));
    TW_CHECK(call(*executable));
    TW_CHECK(outputs.empty() ? printResults(signature) : saveResults());
    if (!wantsCheck)
      return {};
    TW_TRY(const reference::Verdict verdict, check());
    if (!verdict.passed)
      return fail(ErrorKind::Internal, "the check failed: {}", verdict.message);
    fmt::print(stderr, "check passed: {}\n", verdict.message);
    return {};
  }

private:
  Result<runtime::Module> openModule() {
    device = source.device;
    if (!source.targets.empty()) {
      TW_TRY(const Target target, runtime::resolveTarget(source.targets.front(), device));
      TW_TRY(const runtime::Device *opened, runtime::openDevice(device, target));
      device = opened->name();
    }
    return runtime::Module::fromFile(source.file);
  }

  Result<runtime::Module> compileSource() {
    const Progress progress("compiling");
    device = source.device;
    TW_TRY(const frontend::Source text, source.readSource());
    if (frontend::holdsGpuModules(text))
      return compileHandwritten(text);
    TW_TRY(program, source.loadEntry());
    TW_TRY(const CompileOptions options, source.compileOptions());
    tolerances = {.allowTf32 = options.allowTf32, .allowRunningSums = !options.schedules.empty()};
    TW_TRY(const std::string bytes, compile({&*program, 1}, options));
    return runtime::Module::fromBytes(bytes);
  }

  Result<runtime::Module> compileHandwritten(const frontend::Source &text) const {
    if (wantsCheck)
      return fail(ErrorKind::Input,
                  "--check needs a tensor program: a gpu.module has no reference");
    TW_TRY(GpuModuleOptions options, source.gpuModuleOptions());
    options.isForRunning = true;
    TW_TRY(const std::string bytes, compileGpuModules(text, options));
    return runtime::Module::fromBytes(bytes);
  }

  Result<std::vector<HostArray>> makeArguments(const Signature &signature) const {
    TW_TRY(const auto dims, source.dimValues());
    for (const auto &[name, size] : dims)
      if (source.isModule() && std::ranges::count(signature.symbols, name) == 0)
        return fail(ErrorKind::Input, "'{}' has no symbolic size '{}'", signature.name, name)
            .note("it takes {}", describe(signature.arguments, signature));
    return inputs.empty() ? randomArguments(signature, dims) : readArguments(signature, inputs);
  }

  Status call(const runtime::Executable &executable) {
    const Progress progress("running on " + executable.device().name());
    const Signature &signature = executable.signature();
    TW_TRY(const auto shapes, runtime::resultShapes(signature, viewsOf(arguments)));
    for (size_t index = 0; index < shapes.size(); ++index) {
      TW_TRY(results.emplace_back(),
             HostArray::allocate(signature.results[index].type, shapes[index]));
      if (wantsCheck)
        reference::poison(results.back().view());
    }
    return executable.call(viewsOf(arguments), viewsOf(results));
  }

  Result<reference::Verdict> check() const {
    const Progress progress("checking");
    return reference::check(*program, viewsOf(arguments), viewsOf(results), tolerances);
  }

  Status printResults(const Signature &signature) const {
    for (size_t index = 0; index < results.size(); ++index) {
      const HostArray &result = results[index];
      if (signature.printsAsToy) {
        TW_CHECK(writeOutput("", formatAsToy(result)));
        continue;
      }
      const bool abbreviate = result.count > kMaxElementsOnTerminal && isatty(STDOUT_FILENO) != 0;
      const Shape shape(result.shape.begin(), result.shape.end());
      TW_CHECK(writeOutput("", fmt::format("{}: {} {}\n{}\n", signature.results[index].name,
                                           nameOf(result.type), formatShape(shape),
                                           formatAsLists(result, abbreviate))));
    }
    return {};
  }

  Status saveResults() const {
    for (size_t index = 0; index < results.size(); ++index)
      TW_CHECK(writeNpy(outputs[index], results[index]));
    return {};
  }

  std::optional<graph::Program> program;
  reference::CheckOptions tolerances;
  std::string device;
  std::vector<HostArray> arguments;
  std::vector<HostArray> results;
};

} // namespace

Command runCommand() {
  auto run = std::make_shared<Run>();
  return {"run", "Compile a program and run it",
          run->source.optionsAnd({
              {"-i,--input", &run->inputs, "An argument; random without any", "[NAME=]X.npy"},
              {"-o,--output", &run->outputs, "Where a result goes; printed without any", "Y.npy"},
              {"--check", &run->wantsCheck, "Compare the results with the reference"},
          }),
          [run] { return run->run(); }, [run] { return run->checkUsage(); }};
}

} // namespace tw::cli
