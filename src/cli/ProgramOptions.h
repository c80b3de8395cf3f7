// What the commands that take a program share: its file, and how to load and compile it.
#pragma once

#include "cli/Command.h"
#include "compiler/Compiler.h"
#include "compiler/GpuModules.h"
#include "frontend/Load.h"

namespace tw::cli {

struct ProgramOptions {
  std::string file;
  std::string language;
  std::string entry;
  std::vector<std::string> targets;
  std::vector<std::string> attachments;
  std::string device;
  std::vector<std::string> dims;
  std::string scheduleFile;
  std::string precision;
  std::string toyType;
  bool noCache = false;

  /// These, followed by a command's own.
  std::vector<Option> optionsAnd(const std::vector<Option> &more);
  Status checkUsage() const;

  /// Whether the file is a compiled .twm.
  bool isModule() const;
  Result<frontend::Source> readSource() const;
  frontend::LoadOptions loadOptions() const;
  /// The function that --entry names, or else the only one, or else `main`.
  Result<graph::Program> loadEntry() const;
  Result<std::map<std::string, int64_t>> dimValues() const;
  Result<CompileOptions> compileOptions() const;
  Result<GpuModuleOptions> gpuModuleOptions() const;

private:
  mutable std::optional<frontend::Source> piped; // which can be read only once
};

} // namespace tw::cli
