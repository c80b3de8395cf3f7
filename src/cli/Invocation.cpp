#include "cli/Invocation.h"

#include "cli/Arguments.h"
#include "cli/Progress.h"

#include <algorithm>

namespace tw::cli {

std::vector<Option> Invocation::optionsAnd(std::vector<Option> more) {
  more.insert(more.begin(),
              {"-i,--input", &inputs, "An argument; random without any", "[NAME=]X.npy"});
  return source.optionsAnd(more);
}

Status Invocation::checkUsage(std::string_view command) const {
  if (source.targets.size() > 1)
    return fail(ErrorKind::Input, "{} takes one target", command);
  return source.checkUsage();
}

Result<runtime::Function> Invocation::open() {
  TW_TRY(const runtime::Module module,
         source.isModule() ? runtime::Module::fromFile(source.file) : compileSource());
  TW_TRY(const runtime::Function *function, module.function(source.entry));
  return *function;
}

Result<runtime::Module> Invocation::compileSource() {
  const Progress progress("compiling");
  TW_TRY(const frontend::Source text, source.readSource());
  if (frontend::holdsGpuModules(text)) {
    TW_TRY(GpuModuleOptions forModules, source.gpuModuleOptions());
    forModules.isForRunning = true;
    return compileGpuModules(text, forModules);
  }
  TW_TRY(program, source.loadEntry());
  TW_TRY(options, source.compileOptions());
  return compile({&*program, 1}, options);
}

Result<std::unique_ptr<runtime::Executable>>
Invocation::load(const runtime::Function &function) const {
  if (!source.isModule() || source.targets.empty())
    return runtime::Executable::load(function, source.device);
  TW_TRY(const Target target, runtime::resolveTarget(source.targets.front(), source.device));
  TW_TRY(const runtime::Device *device, runtime::openDevice(source.device, target));
  return runtime::Executable::load(function, device->name());
}

Result<std::vector<HostArray>> Invocation::makeArguments(const Signature &signature) const {
  TW_TRY(const auto dims, source.dimValues());
  for (const auto &[name, size] : dims)
    if (source.isModule() && std::ranges::count(signature.symbols, name) == 0)
      return fail(ErrorKind::Input, "'{}' has no symbolic size '{}'", signature.name, name)
          .note("it takes {}", describe(signature.arguments, signature));
  return inputs.empty() ? randomArguments(signature, dims) : readArguments(signature, inputs);
}

} // namespace tw::cli
