#include "cli/Arguments.h"
#include "cli/ArrayText.h"
#include "cli/Invocation.h"
#include "cli/Npy.h"
#include "cli/Progress.h"
#include "reference/Reference.h"
#include "support/Text.h"

namespace tw::cli {
namespace {

/// A terminal gets only the edges of a larger array.
constexpr int64_t kMaxElementsOnTerminal = 1000;

struct Run : Invocation {
  std::vector<std::string> outputs;
  bool wantsCheck = false;

  Status checkUsage() const {
    if (wantsCheck && source.isModule())
      return fail(ErrorKind::Input, "--check needs the program's source, which a .twm lacks");
    return Invocation::checkUsage("run");
  }

  Status run() {
    if (wantsCheck)
      TW_CHECK(requireReference());
    TW_TRY(const runtime::Function function, open());
    const Signature &signature = function.signature;
    if (!outputs.empty() && outputs.size() != signature.results.size())
      return fail(ErrorKind::Input, "'{}' needs one -o for each of its {} results, but has {}",
                  signature.name, signature.results.size(), outputs.size())
          .note("it gives {}", describe(signature.results, signature));
    TW_TRY(const auto executable, load(function));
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
  Status requireReference() const {
    TW_TRY(const frontend::Source text, source.readSource());
    if (frontend::holdsGpuModules(text))
      return fail(ErrorKind::Input,
                  "--check needs a tensor program: a gpu.module has no reference");
    return {};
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
    return reference::check(
        *program, viewsOf(arguments), viewsOf(results),
        {.allowTf32 = options.allowTf32, .allowRunningSums = !options.schedules.empty()});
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
      TW_CHECK(
          writeOutput("", fmt::format("{}: {} {}\n{}\n", printable(signature.results[index].name),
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

  std::vector<HostArray> arguments;
  std::vector<HostArray> results;
};

} // namespace

Command runCommand() {
  auto run = std::make_shared<Run>();
  return {"run", "Compile a program and run it",
          run->optionsAnd({
              {"-o,--output", &run->outputs, "Where a result goes; printed without any", "Y.npy"},
              {"--check", &run->wantsCheck, "Compare the results with the reference"},
          }),
          [run] { return run->run(); }, [run] { return run->checkUsage(); }};
}

} // namespace tw::cli
