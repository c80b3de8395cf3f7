#include "backend/nvidia/NvidiaBackend.h"

#include "backend/Verifier.h"
#include "backend/nvidia/Instructions.h"
#include "backend/nvidia/Libdevice.h"
#include "backend/nvidia/PtxEmitter.h"
#include "backend/nvidia/Toolkit.h"
#include "backend/nvidia/warpgroup/AttentionPlan.h"
#include "backend/nvidia/warpgroup/Kernel.h"
#include "backend/nvidia/warpgroup/Plan.h"
#include "backend/simt/GpuBackend.h"
#include "backend/simt/Schedules.h"
#include "backend/simt/SearchSpace.h"
#include "runtime/Device.h"

using namespace mlir;

namespace tw::nvidia {
namespace {

constexpr int kLowestUsableSm = 75; // for ldmatrix
/// ptxas optimizes again, so this only has to make the PTX short and its loops lean.
constexpr std::string_view kPipeline =
    "function(nvvm-intr-range,early-cse,instsimplify,simplifycfg,loop-mssa(licm),early-cse,adce)";

const simt::KnobValues kAttentionKnobs{{kOverlapKnob, {0, 1, 2}}, {kGroupKnob, {0, 1, 4, 16, 64}}};
const simt::KnobValues kMatmulKnobs{
    {kTeamsKnob, {1, 2}}, {kClusterKnob, {1, 2}}, {kGroupKnob, {1, 2, 4, 8, 16, 32}}};

bool multipliesBytes(const kernel::Kernel &kernel) {
  return simt::isMatmul(kernel) && kernel::ReadOp(kernel.contraction()->lhs).getType().isFloat(8);
}

/// Has ptxas work on several kernels at once, which leaves their code as it is.
std::vector<std::string> threadFlags(size_t kernels) {
  constexpr size_t kFewKernels = 3; // for which asking for its version does not pay
  constexpr int kSinceCuda = 13;
  const size_t threads = std::min<size_t>(kernels, runtime::defaultThreadCount());
  if (kernels <= kFewKernels || threads == 1)
    return {};
  const Result<Assembler> ptxas = findAssembler();
  int major = 0;
  if (!ptxas || StringRef(ptxas->version).consumeInteger(10, major) || major < kSinceCuda)
    return {};
  return {fmt::format("--split-compile={}", threads)};
}

class NvidiaBackend : public simt::GpuBackend {
public:
  NvidiaBackend(const Target &target, const BackendOptions &options)
      : GpuBackend(target, options, createVendor(*target.nvidia)), chip(*target.nvidia) {}

  std::vector<GuardedSchedule> defaultSchedules(const kernel::Kernel &kernel) const override {
    std::vector<GuardedSchedule> schedules = GpuBackend::defaultSchedules(kernel);
    preferWarpgroups(schedules, kernel, chip, *vendor, options.allowTf32);
    return schedules;
  }

  SearchSpace searchSpace(const kernel::Kernel &kernel) const override {
    SearchSpace space =
        simt::searchSpaceOf(kernel, *vendor, options.allowTf32,
                            simt::isNested(kernel) ? kAttentionKnobs : kMatmulKnobs);
    if (!chip.hasTma || !(simt::isMatmul(kernel) || simt::isNested(kernel)))
      return space;
    // These were planned for the ordinary path, which a tile that suits TMA would not take.
    for (Schedule start : std::vector(space.starts)) {
      start.knobs[kTmaKnob] = 0;
      space.starts.push_back(std::move(start));
    }
    space.knobs[kTmaKnob] = {0};
    if (chip.hasWgmma && options.allowTf32 && multipliesBytes(kernel))
      space.knobs[kPromoteKnob] = {0};
    return space;
  }

  Status arrangePrograms(const TiledKernel &kernel) const override {
    return prepareWarpgroups(kernel, chip);
  }

  Result<std::string> toolFingerprint() const override { return nvidia::toolFingerprint(); }

private:
  Result<LaunchNeeds> lower(const TiledKernel &kernel) const override {
    return lowerKernel(kernel, chip, *vendor);
  }

  Status compile(ModuleOp module, CodeForm form, GeneratedCode &generated) const override {
    TW_TRY(generated.code, compileToText(module, form));
    if (form == CodeForm::Binary || form == CodeForm::Disassembly) {
      generated.portableCode = std::move(generated.code);
      TW_TRY(generated.code,
             assemble(generated.portableCode, chip.name, threadFlags(generated.launches.size())));
    }
    if (form == CodeForm::Disassembly) {
      TW_TRY(generated.code, disassemble(generated.code));
    }
    return {};
  }

  /// LLVM IR if `form` asks for it, and otherwise PTX.
  Result<std::string> compileToText(ModuleOp module, CodeForm form) const {
    const int ptxVersion = ptxVersionFor(module, target);
    TW_TRY(const auto machine, createPtxMachine(chip, ptxVersion));
    llvm::LLVMContext context;
    TW_CHECK(lowerMath(module));
    TW_TRY(const auto translated, translateToLlvm(module, *machine, context));
    annotateWarpgroupKernels(*translated);
    TW_CHECK(linkLibdevice(*translated, *machine));
    TW_CHECK(optimize(*translated, *machine, kPipeline));
    if (form != CodeForm::LlvmIr)
      return emitPtx(*translated, chip, ptxVersion);
    std::string text;
    llvm::raw_string_ostream(text) << *translated;
    return text;
  }

  const NvidiaChip &chip;
};

} // namespace

Result<std::unique_ptr<Backend>> createBackend(const Target &target,
                                               const BackendOptions &options) {
  if (target.nvidia->sm < kLowestUsableSm)
    return fail(ErrorKind::Unsupported, "tensor programs need sm_{} or later, not {}",
                kLowestUsableSm, target.nvidia->name)
        .note("older chips take only hand-written gpu.modules");
  return std::make_unique<NvidiaBackend>(target, options);
}

} // namespace tw::nvidia
