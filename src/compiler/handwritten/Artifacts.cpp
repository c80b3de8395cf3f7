// The stages of gpu.modules, from their source or from a compiled module.
#include "backend/nvidia/Toolkit.h"
#include "compiler/handwritten/Build.h"
#include "runtime/Module.h"

namespace tw {
namespace {

using enum BackendKind;
using enum CodeForm;

struct Stage {
  std::string_view name;
  CodeForm form;
  std::optional<BackendKind> backend;
};

constexpr std::array<Stage, 8> kStages{{{"llvm", LlvmIr},
                                        {"asm", Assembly},
                                        {"binary", Binary},
                                        {"ptx", Assembly, Cuda},
                                        {"cubin", Binary, Cuda},
                                        {"sass", Disassembly, Cuda},
                                        {"hsaco", Binary, Rocm},
                                        {"spirv", Binary, Xe}}};

Result<Stage> stageNamed(std::string_view name) {
  if (const auto *found = std::ranges::find(kStages, name, &Stage::name); found != kStages.end())
    return *found;
  return fail(ErrorKind::Input, "a gpu.module has no stage '{}'", name)
      .note("its stages are {}",
            fmt::join(llvm::map_to_vector(kStages, std::mem_fn(&Stage::name)), ", "));
}

std::string_view extensionOf(CodeForm form, BackendKind backend) {
  if (form == Binary)
    return backend == Cuda ? "cubin" : backend == Rocm ? "hsaco" : "spv";
  if (form == Assembly)
    return backend == Cuda ? "ptx" : backend == Rocm ? "s" : "spvasm";
  return form == LlvmIr ? "ll" : "sass";
}

/// Gives it a file name that is its own, and safe whatever the module is called.
void add(std::vector<Artifact> &artifacts, const std::string &module, const Target &target,
         CodeForm form, std::string contents) {
  constexpr size_t kLongestStem = 100;
  std::string stem = module.substr(0, kLongestStem);
  std::ranges::replace_if(stem, std::not_fn(llvm::isAlnum), '_');
  stem += fmt::format(".{}", target.chipName());
  const std::string_view extension = extensionOf(form, target.backend);
  std::string name = fmt::format("{}.{}", stem, extension);
  for (int number = 2; std::ranges::count(artifacts, name, &Artifact::fileName) > 0; ++number)
    name = fmt::format("{}.{}.{}", stem, number, extension);
  artifacts.push_back({module, target.str(), std::move(name), std::move(contents)});
}

} // namespace

Result<std::vector<Artifact>> emitGpuModules(const frontend::Source &source,
                                             const GpuModuleOptions &options,
                                             std::string_view name) {
  TW_TRY(const Stage stage, stageNamed(name));
  TW_TRY(const auto builds, handwritten::Builds::of(source, options, stage.backend));
  if (builds.all.empty())
    return fail(ErrorKind::Input, "the stage '{}' needs a {} target, and no gpu.module has one",
                name, nameOf(*stage.backend))
        .at({.file = source.name})
        .note("add one with -t or --attach");
  TW_CHECK(builds.verify());
  std::vector<Artifact> artifacts;
  for (const handwritten::Build &build : builds.all) {
    TW_TRY(GeneratedCode generated, build.generate(stage.form));
    add(artifacts, build.name(), build.target(), stage.form, std::move(generated.code));
  }
  return artifacts;
}

Result<std::vector<Artifact>> extractGpuModules(const runtime::Module &module,
                                                std::string_view name, std::string_view target) {
  TW_TRY(const Stage stage, stageNamed(name));
  if (!stage.backend && stage.form != Binary)
    return fail(ErrorKind::Input, "a compiled module does not hold the stage '{}'", name);
  std::vector<Artifact> artifacts;
  for (const auto &binary : module.binaries()) {
    const BackendKind backend = binary->target.backend;
    if (binary->name == handwritten::kHostKernels || stage.backend.value_or(backend) != backend ||
        (!target.empty() && target != nameOf(backend) && target != binary->target.str()))
      continue;
    std::string contents(stage.form == Assembly ? binary->portableCode : binary->code);
    if (stage.form == Disassembly) {
      TW_TRY(contents, nvidia::disassemble(contents));
    }
    add(artifacts, binary->name, binary->target, stage.form, std::move(contents));
  }
  if (artifacts.empty())
    return fail(ErrorKind::Input, "the module has no {}{}{}", name, target.empty() ? "" : " for ",
                target);
  return artifacts;
}

bool isBinaryStage(std::string_view name) {
  const Result<Stage> stage = stageNamed(name);
  return stage && stage->form == Binary;
}

Result<std::string> joinArtifacts(std::span<const Artifact> artifacts, std::string_view stage) {
  if (artifacts.size() == 1)
    return artifacts.front().contents;
  if (isBinaryStage(stage))
    return fail(ErrorKind::Input, "there are {} binaries: {}", artifacts.size(),
                fmt::join(llvm::map_to_vector(artifacts, std::mem_fn(&Artifact::fileName)), ", "));
  std::string text;
  for (const Artifact &artifact : artifacts)
    text += fmt::format("// {}\n{}\n", artifact.fileName, artifact.contents);
  return text;
}

} // namespace tw
