#include "backend/cutile/Tileiras.h"

#include "backend/cutile/Module.h"
#include "backend/nvidia/Toolkit.h"
#include "runtime/cuda/TilePtx.h"

#include "llvm/Object/ELFObjectFile.h"
#include "llvm/Support/VersionTuple.h"

#include <fmt/ranges.h>

namespace tw::cutile {
namespace {

using llvm::StringRef;

/// 0 if it cannot be read.
llvm::VersionTuple parse(StringRef release) {
  llvm::VersionTuple numbers;
  return numbers.tryParse(release) ? llvm::VersionTuple() : numbers;
}

Version versionOf(const Tileiras &tileiras) {
  const llvm::VersionTuple numbers = parse(tileiras.release);
  return {static_cast<int>(numbers.getMajor()), static_cast<int>(numbers.getMinor().value_or(0))};
}

Failure tooOld(const Tileiras &tileiras, std::string_view subject) {
  return fail(ErrorKind::Device, "tileiras {} is too old for {}", tileiras.release, subject)
      .note("that is {}", tileiras.path.string())
      .note("run `pip install --upgrade \"tilewright[cutile]\"`, or install a newer CUDA toolkit");
}

Result<nvidia::ToolRun> run(const Tileiras &tileiras, const TileModule &module) {
  // With --lineinfo the cubin holds its PTX.
  return nvidia::runTool(tileiras.path, {"--gpu-name=" + module.chip, "--lineinfo"},
                         tileiras.bytecodeOf(module), "-o");
}

/// Most errors of tileiras name no place, so each kernel is tried alone. All share the blame for
/// running out of time.
std::vector<std::string> culpritsOf(const Error &error, const Tileiras &tileiras,
                                    const TileModule &module) {
  std::vector<std::string> names;
  for (const Entry &entry : module.entries) {
    if (module.entries.size() > 1 && error.kind == ErrorKind::Internal &&
        !run(tileiras, {module.chip, {entry}}))
      return {entry.name};
    names.push_back(entry.name);
  }
  return names;
}

} // namespace

Result<Tileiras> Tileiras::find() {
  TW_TRY(const auto paths, nvidia::findCopies(nvidia::Tool::Tileiras));
  std::vector<Tileiras> copies;
  for (const std::filesystem::path &path : paths) {
    TW_TRY(std::string release, nvidia::releaseOf(path));
    copies.push_back({path, std::move(release)});
  }
  const Tileiras &newest =
      *std::ranges::max_element(copies, {}, [](const Tileiras &it) { return parse(it.release); });
  if (versionOf(newest) < kOldestVersion)
    return tooOld(newest, "CUDA Tile bytecode");
  return newest;
}

std::string Tileiras::bytecodeOf(const TileModule &module) const {
  return writeBytecode(module, std::min(versionOf(*this), kNewestVersion));
}

Result<std::string> Tileiras::assemble(const TileModule &module) const {
  Result<nvidia::ToolRun> result = run(*this, module);
  if (result)
    return std::move(result->output);
  Error &error = result.error();
  if (StringRef(error.message).contains("for the --gpu-name option"))
    return tooOld(*this, module.chip);
  error.message =
      fmt::format("cannot assemble {} for {}: {}",
                  fmt::join(culpritsOf(error, *this, module), ", "), module.chip, error.message);
  return Failure(std::move(error)).note("`--emit cutile` shows the code; smaller tiles may help");
}

Result<std::string> ptxIn(std::string_view cubin) {
  auto file = llvm::expectedToOptional(llvm::object::ELF64LEObjectFile::create({cubin, "cubin"}));
  if (!file)
    return fail(ErrorKind::Internal, "tileiras wrote no cubin");
  for (const llvm::object::SectionRef &section : file->sections()) {
    if (llvm::expectedToOptional(section.getName()) != ".nv_debug_ptx_txt")
      continue;
    // Each line ends with a zero. After the code, the module follows once more as Tile text.
    const StringRef lines = llvm::expectedToOptional(section.getContents()).value_or("");
    std::string ptx(cuda::kTilePtxHeading);
    for (const StringRef line : llvm::split(lines.split(".nv_intermediate_source").first, '\0'))
      if (!line.empty())
        ptx += line.str() + "\n";
    return ptx;
  }
  return fail(ErrorKind::Internal, "tileiras left no PTX in its cubin");
}

} // namespace tw::cutile
