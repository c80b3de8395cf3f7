// What the commands that call a function share: its code, loaded on a device, and its arguments.
#pragma once

#include "cli/HostArray.h"
#include "cli/ProgramOptions.h"
#include "runtime/Executable.h"

namespace tw::cli {

struct Invocation {
  ProgramOptions source;
  std::vector<std::string> inputs;
  /// Once it is opened. There is no program if the file is a .twm or holds gpu.modules.
  std::optional<graph::Program> program;
  CompileOptions options;

  /// The program's, -i, and a command's own.
  std::vector<Option> optionsAnd(std::vector<Option> more);
  Status checkUsage(std::string_view command) const;

  /// Compiles the file, unless it is a module.
  Result<runtime::Function> open();
  Result<std::unique_ptr<runtime::Executable>> load(const runtime::Function &function) const;
  Result<std::vector<HostArray>> makeArguments(const Signature &signature) const;

private:
  Result<runtime::Module> compileSource();
};

} // namespace tw::cli
