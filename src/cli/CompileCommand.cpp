#include "backend/nvidia/Toolkit.h"
#include "cli/ProgramOptions.h"
#include "cli/Progress.h"
#include "runtime/Handwritten.h"

namespace tw::cli {
namespace {

bool isNamedLikeStage(const std::filesystem::path &file) {
  constexpr std::array kEndings{".ptx", ".cubin", ".sass", ".hsaco", ".spv", ".tilebc",
                                ".ll",  ".s",     ".mlir", ".json",  ".so"};
  return std::ranges::count(kEndings, file.extension()) > 0;
}

struct Compile {
  ProgramOptions source;
  std::string stage;
  std::string output;
  bool optimizesToy = false;

  Status checkUsage() const {
    const bool isBinary = stage.empty() || stage == "tilebc" || isBinaryStage(stage);
    std::error_code missing;
    if (source.isModule() && (stage.empty() || !isBinary) && stage != "ptx" && stage != "sass")
      return fail(ErrorKind::Input,
                  "a .twm is compiled already: it gives only ptx, sass and binaries");
    if (stage.empty() && output.empty() && source.file == "-")
      return fail(ErrorKind::Input, "a module that is compiled from standard input needs -o");
    if (isBinary && (destination().empty() || output == "-") && isatty(STDOUT_FILENO) != 0)
      return fail(ErrorKind::Input, "the output is binary: name a file for it with -o");
    if (std::filesystem::equivalent(source.file, destination(), missing))
      return fail(ErrorKind::Input, "the output would replace the input, {}", source.file);
    if (stage.empty() && isNamedLikeStage(output))
      return fail(ErrorKind::Input, "without --emit, {} would hold a .twm module", output)
          .note("choose a stage with --emit, or end the name in .twm");
    return source.checkUsage();
  }

  Status run() const {
    TW_TRY(const std::vector<Artifact> artifacts, stagesOfGpuModules());
    if (!artifacts.empty())
      return writeArtifacts(artifacts);
    if (stage == "binary")
      return fail(ErrorKind::Input, "only gpu.modules have the stage '{}'", stage);
    if (!stage.empty()) {
      TW_TRY(const std::string bytes, produceStage());
      return writeOutput(destination(), bytes);
    }
    TW_TRY(const runtime::Module module, produceModule());
    return output == "-" ? writeOutput(output, module.bytes()) : module.save(destination());
  }

private:
  std::string destination() const {
    if (!output.empty() || !stage.empty())
      return output;
    return std::filesystem::path(source.file).filename().replace_extension(".twm");
  }

  /// None unless a stage of gpu.modules is asked for.
  Result<std::vector<Artifact>> stagesOfGpuModules() const {
    if (stage.empty())
      return {};
    const Progress progress("compiling");
    if (source.isModule()) {
      TW_TRY(const runtime::Module module, runtime::Module::fromFile(source.file));
      if (!runtime::isHandwritten(module))
        return {};
      return extractGpuModules(module, stage, source.targets.empty() ? "" : source.targets.front());
    }
    TW_TRY(const frontend::Source text, source.readSource());
    if (!frontend::holdsGpuModules(text))
      return {};
    TW_TRY(const GpuModuleOptions options, source.gpuModuleOptions());
    return emitGpuModules(text, options, stage);
  }

  Status writeArtifacts(std::span<const Artifact> artifacts) const {
    std::error_code error;
    if (!output.ends_with('/') && !std::filesystem::is_directory(output, error)) {
      const Result<std::string> joined = joinArtifacts(artifacts, stage);
      if (!joined)
        return Failure(joined.error()).note("name a folder for them, as with -o out/");
      return writeOutput(output, *joined);
    }
    if (std::filesystem::create_directories(output, error); error)
      return fail(ErrorKind::Input, "cannot make the folder: {}", error.message())
          .at({.file = output});
    for (const Artifact &artifact : artifacts) {
      const std::string path = std::filesystem::path(output) / artifact.fileName;
      TW_CHECK(writeOutput(path, artifact.contents));
      TW_CHECK(writeOutput("", path + "\n"));
    }
    return {};
  }

  Result<std::string> produceStage() const {
    const Progress progress("compiling");
    if (source.isModule())
      return extractFromModule();
    if (stage == "ast" || stage == "toy") {
      TW_TRY(const frontend::Source text, source.readSource());
      return stage == "ast" ? frontend::emitAst(text)
                            : frontend::emitToyDialect(text, source.loadOptions(), optimizesToy);
    }
    TW_TRY(const graph::Program program, source.loadEntry());
    TW_TRY(const CompileOptions options, source.compileOptions());
    return emitStage(program, options, stage);
  }

  Result<runtime::Module> produceModule() const {
    const Progress progress("compiling");
    TW_TRY(const frontend::Source text, source.readSource());
    if (frontend::holdsGpuModules(text)) {
      TW_TRY(const GpuModuleOptions options, source.gpuModuleOptions());
      return compileGpuModules(text, options);
    }
    TW_TRY(const auto programs, frontend::loadPrograms(text, source.loadOptions()));
    TW_TRY(const CompileOptions options, source.compileOptions());
    return compile(programs, options);
  }

  Result<std::string> extractFromModule() const {
    TW_TRY(const runtime::Module module, runtime::Module::fromFile(source.file));
    TW_TRY(const runtime::Function *function, module.function(source.entry));
    for (const runtime::Variant &variant : function->variants) {
      const std::string_view portable =
          stage == "tilebc" ? variant.tileBytecode : variant.portableCode;
      const bool hasStage = stage == "hsaco"   ? variant.target.backend == BackendKind::Rocm
                            : stage == "spirv" ? variant.target.backend == BackendKind::Xe
                                               : !portable.empty();
      if (!hasStage || (!source.targets.empty() && source.targets.front() != variant.target.str()))
        continue;
      if (stage == "sass")
        return nvidia::disassemble(variant.code);
      return std::string(isBinaryStage(stage) ? variant.code : portable);
    }
    return fail(ErrorKind::Input, "the module has no code for {}",
                !source.targets.empty() ? source.targets.front()
                : stage == "tilebc"     ? "cutile"
                : stage == "hsaco"      ? "an AMD GPU"
                : stage == "spirv"      ? "an Intel GPU"
                                        : "an NVIDIA GPU")
        .at({.file = source.file});
  }
};

} // namespace

Command compileCommand() {
  auto compile = std::make_shared<Compile>();
  const std::vector<std::string> stages{"ast",    "toy",   "graph", "kernels", "schedule", "tile",
                                        "llvm",   "asm",   "ptx",   "cubin",   "sass",     "cutile",
                                        "tilebc", "hsaco", "spirv", "binary"};
  return {
      "compile", "Compile a program into a .twm module, or show a stage of that",
      compile->source.optionsAnd({
          {"--emit", &compile->stage, "Stop at this stage, and write it", "", stages},
          {"-o,--output", &compile->output, "The file to write, or - for standard output", "OUT"},
          {"--opt", &compile->optimizesToy, "Inline and simplify before --emit toy"},
      }),
      [compile] { return compile->run(); }, [compile] { return compile->checkUsage(); }};
}

} // namespace tw::cli
