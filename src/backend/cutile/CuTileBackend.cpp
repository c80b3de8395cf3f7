#include "backend/cutile/CuTileBackend.h"

#include "backend/SearchSpace.h"
#include "backend/cutile/Schedules.h"
#include "backend/cutile/Tileiras.h"
#include "backend/cutile/Translation.h"
#include "backend/cutile/Views.h"
#include "backend/nvidia/Instructions.h"
#include "backend/nvidia/Toolkit.h"
#include "backend/simt/Lowering.h"
#include "backend/simt/Schedules.h"

using namespace mlir;

namespace tw::cutile {
namespace {

class CuTileBackend : public Backend {
public:
  CuTileBackend(const NvidiaChip &chip, const BackendOptions &options)
      : chip(chip), options(options), vendor(nvidia::createVendor(chip)) {}

  std::vector<GuardedSchedule> defaultSchedules(const kernel::Kernel &kernel) const override {
    return cutile::defaultSchedules(kernel, chip, *vendor, options.allowTf32);
  }

  SearchSpace searchSpace(const kernel::Kernel &kernel) const override {
    return searchSpaceOf(kernel, chip, *vendor, options.allowTf32);
  }

  OwningOpRef<func::FuncOp> rewriteFor(const Schedule &schedule,
                                       const kernel::Kernel &kernel) const override {
    return simt::rewriteFor(schedule, kernel);
  }

  tile::TilingPolicy tilingPolicy() const override {
    tile::TilingPolicy policy = simt::tilingPolicy(*vendor, options);
    policy.maxTileElements *= chip.hasTcgen05 ? 2 : 1; // for a pair of cores
    policy.hasNearScratch = false;
    return policy;
  }

  int64_t cores() const override { return chip.limits.typicalCores; }

  Status arrangePrograms(const TiledKernel &kernel) const override {
    markBatches(kernel.function);
    return {};
  }

  Result<GeneratedCode> generate(ModuleOp, std::span<const TiledKernel> kernels,
                                 CodeForm form) const override {
    TileModule module{fmt::format("sm_{}", chip.sm)};
    GeneratedCode generated;
    for (const TiledKernel &kernel : kernels) {
      TW_TRY(generated.launches.emplace_back(), translate(kernel, module));
    }
    if (form == CodeForm::TileText) {
      generated.code = writeText(module);
      return generated;
    }
    TW_TRY(const Tileiras tileiras, Tileiras::find());
    generated.code = generated.tileBytecode = tileiras.bytecodeOf(module);
    if (form == CodeForm::TileBytecode)
      return generated;
    TW_TRY(generated.code, tileiras.assemble(module));
    TW_TRY(generated.portableCode, ptxIn(generated.code));
    if (form == CodeForm::Assembly)
      generated.code = generated.portableCode;
    if (form == CodeForm::Disassembly) {
      TW_TRY(generated.code, nvidia::disassemble(generated.code));
    }
    return generated;
  }

  Result<std::string> toolFingerprint() const override {
    TW_TRY(const Tileiras tileiras, Tileiras::find());
    return "tileiras " + tileiras.release;
  }

private:
  const NvidiaChip &chip;
  BackendOptions options;
  std::unique_ptr<simt::Vendor> vendor;
};

} // namespace

Result<std::unique_ptr<Backend>> createBackend(const NvidiaChip &chip,
                                               const BackendOptions &options) {
  constexpr int kLowestSm = 80;
  if (chip.sm < kLowestSm)
    return fail(ErrorKind::Unsupported, "CUDA Tile needs sm_{} or later, not {}", kLowestSm,
                chip.name)
        .note("use cuda:{}", chip.name);
  // tileiras takes all the features of a GPU, whichever of its names the target has.
  return std::make_unique<CuTileBackend>(*bestNvidiaChip(chip.sm), options);
}

} // namespace tw::cutile
