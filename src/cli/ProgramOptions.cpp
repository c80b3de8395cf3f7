#include "cli/ProgramOptions.h"

#include "runtime/Device.h"
#include "support/Text.h"

#include <fmt/ranges.h>

#include <charconv>
#include <iostream>
#include <sstream>

namespace tw::cli {

std::vector<Option> ProgramOptions::optionsAnd(const std::vector<Option> &more) {
  std::vector<Option> options{
      {"FILE", &file, "A .toy, .mlir, .onnx or .twm file, or - for standard input"},
      {"-x",
       &language,
       "The file's language, if its name does not say",
       "",
       {"toy", "mlir", "onnx"}},
      {"--entry", &entry, "The function to use", "NAME"},
      {"-t,--target", &targets, "Such as cpu, cpu:x86-64-v3, cuda or cuda:sm_80", "TARGET"},
      {"--attach", &attachments, "Add a target, with options, to gpu.modules",
       "'TARGET [module=REGEX] ...'"},
      {"-d,--device", &device, "cpu, cuda[:N], hip[:N], opencl[:N] or sim; the target follows it",
       "DEVICE"},
      {"--dim", &dims, "Fix a symbolic size", "NAME=SIZE"},
      {"--schedule", &scheduleFile, "Use these schedules for the kernels", "S.json"},
      {"--precision", &precision, "tf32 lets f32 dots use TF32", "", {"f32", "tf32"}},
      {"--dtype", &toyType, "The type of Toy's numbers", "", {"f64", "f32", "f16", "bf16"}},
      {"--no-cache", &noCache, "Neither read nor write the compile cache"},
  };
  options.insert(options.end(), more.begin(), more.end());
  return options;
}

Status ProgramOptions::checkUsage() const {
  if (file == "-" && language.empty())
    return fail(ErrorKind::Input, "standard input needs -x toy, -x mlir or -x onnx");
  if (isModule() && !(scheduleFile.empty() && precision.empty() && toyType.empty()))
    return fail(ErrorKind::Input,
                "a .twm is compiled already: --schedule, --precision and --dtype need its source");
  if (isModule() && !attachments.empty())
    return fail(ErrorKind::Input, "a .twm is compiled already: --attach needs its source");
  TW_CHECK(dimValues());
  return {};
}

bool ProgramOptions::isModule() const {
  return language.empty() && frontend::hasExtension(file, ".twm");
}

Result<frontend::Source> ProgramOptions::readSource() const {
  if (piped)
    return *piped;
  using enum frontend::Language;
  std::optional<frontend::Language> chosen;
  if (!language.empty())
    chosen = language == "toy" ? Toy : language == "mlir" ? Mlir : Onnx;
  if (file == "-")
    return piped.emplace(
        frontend::Source{"<stdin>", (std::ostringstream() << std::cin.rdbuf()).str(), *chosen});
  TW_TRY(frontend::Source source, frontend::readSource(file, chosen));
  if (std::error_code unknown; !std::filesystem::is_regular_file(file, unknown))
    piped = source;
  return source;
}

frontend::LoadOptions ProgramOptions::loadOptions() const {
  return {entry, parseElementType(toyType), dimValues().value_or(std::map<std::string, int64_t>())};
}

Result<graph::Program> ProgramOptions::loadEntry() const {
  TW_TRY(const frontend::Source source, readSource());
  TW_TRY(std::vector<graph::Program> programs, frontend::loadPrograms(source, loadOptions()));
  std::vector<std::string> names;
  for (graph::Program &program : programs) {
    if (programs.size() == 1 || program.signature.name == "main")
      return std::move(program);
    names.push_back(program.signature.name);
  }
  return fail(ErrorKind::Input, "the file has several functions: {}", fmt::join(names, ", "))
      .at({.file = source.name})
      .note("choose one with --entry");
}

Result<std::map<std::string, int64_t>> ProgramOptions::dimValues() const {
  std::map<std::string, int64_t> values;
  for (const std::string_view dim : dims) {
    const size_t equals = dim.rfind('=');
    int64_t size = -1;
    if (equals == dim.npos || std::from_chars(&dim[equals] + 1, dim.end(), size).ptr != dim.end() ||
        size < 0)
      return fail(ErrorKind::Input, "--dim takes NAME=SIZE, such as batch=8, not '{}'", dim);
    values[std::string(dim.substr(0, equals))] = size;
  }
  return values;
}

Result<CompileOptions> ProgramOptions::compileOptions() const {
  if (!attachments.empty())
    return fail(ErrorKind::Input, "there is no gpu.module to attach a target to")
        .at({.file = file})
        .note("a tensor program takes its targets from -t");
  CompileOptions options{.allowTf32 = precision == "tf32",
                         .threads = runtime::defaultThreadCount(),
                         .useCache = !noCache};
  for (const std::string &target : targets.empty() ? std::vector<std::string>{""} : targets) {
    TW_TRY(options.targets.emplace_back(), runtime::resolveTarget(target, device));
  }
  TW_TRY(options.dims, dimValues());
  if (!scheduleFile.empty()) {
    TW_TRY(const std::string json, readTextFile(scheduleFile));
    TW_TRY(options.schedules, parseSchedules(json, scheduleFile));
  }
  return options;
}

Result<GpuModuleOptions> ProgramOptions::gpuModuleOptions() const {
  if (!(scheduleFile.empty() && precision.empty() && toyType.empty()))
    return fail(ErrorKind::Input,
                "--schedule, --precision and --dtype do not apply to gpu.modules");
  TW_TRY(auto sizes, dimValues());
  return GpuModuleOptions{targets, attachments, device, entry, std::move(sizes), !noCache};
}

} // namespace tw::cli
