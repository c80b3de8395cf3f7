#include "backend/intel/IntelBackend.h"

#include "backend/Llvm.h"
#include "backend/intel/Instructions.h"
#include "backend/intel/Spirv.h"
#include "backend/intel/Xmx.h"
#include "backend/simt/GpuBackend.h"
#include "backend/simt/Lowering.h"
#include "backend/simt/MathFunctions.h"
#include "backend/simt/PlainVendor.h"
#include "backend/simt/Schedules.h"
#include "backend/simt/SearchSpace.h"
#include "graph/Diagnostics.h"

#include "llvm/Support/ScopedPrinter.h"

using namespace mlir;

namespace tw::intel {
namespace {

/// 0 keeps a dot's operands in shared memory, even where block loads could take them.
constexpr const char *kBlocksKnob = "blocks";
constexpr StringLiteral kSharedBytesAttr = "shared_bytes";

/// The driver optimizes again, so this only has to make the module short.
constexpr std::string_view kPipeline =
    "function(early-cse,instsimplify,simplifycfg,loop-mssa(licm),early-cse,adce),globaldce";

/// Whether a block reads what it wrote to global memory.
Fence fenceFor(func::FuncOp function) {
  const bool readsBack = llvm::any_of(function.getArguments(), [](Value argument) {
    return isa<MemRefType>(argument.getType()) && simt::isRead(argument) &&
           simt::isWritten(argument);
  });
  return readsBack ? Fence::SharedAndGlobal : Fence::Shared;
}

/// Those of all its dots.
int64_t sumsOf(func::FuncOp function) {
  int64_t words = 0;
  function.walk([&](tile::DotOp dot) {
    words += dot.getType().getNumElements() * ceilDiv(dot.getType().getElementTypeBitWidth(), 32);
  });
  return words;
}

/// A kernel declares its shared memory, so each needs an array of its own.
void declareSharedMemory(LLVM::LLVMFuncOp kernel) {
  const auto bytes = cast<IntegerAttr>(kernel->removeAttr(kSharedBytesAttr));
  if (bytes.getInt() == 0)
    return;
  ImplicitLocOpBuilder builder(kernel.getLoc(), kernel);
  auto array = LLVM::GlobalOp::create(
      builder, LLVM::LLVMArrayType::get(builder.getI8Type(), bytes.getInt()), /*isConstant=*/false,
      LLVM::Linkage::Internal, (simt::kSharedMemory + "." + kernel.getName()).str(), Attribute(),
      simt::kBankRowBytes, simt::kSharedSpace);
  kernel.walk([&](LLVM::AddressOfOp use) { use.setGlobalName(array.getName()); });
}

class IntelBackend : public simt::GpuBackend {
public:
  IntelBackend(const Target &target, const BackendOptions &options)
      : GpuBackend(target, options, createVendor(*target.intel)), chip(*target.intel) {}

  std::vector<GuardedSchedule> defaultSchedules(const kernel::Kernel &kernel) const override {
    std::vector<GuardedSchedule> schedules = GpuBackend::defaultSchedules(kernel);
    // The schedules for aligned sizes are also those for block loads.
    if (chip.hasDpas)
      for (GuardedSchedule &choice : llvm::drop_end(schedules))
        llvm::append_range(choice.guards,
                           simt::guardsForBlocks(kernel, *vendor, options.allowTf32));
    if (wouldSpill(kernel))
      for (GuardedSchedule &choice : schedules)
        if (const int64_t warps = choice.schedule.knob(simt::kWarpsKnob, 1); warps > 1)
          choice.schedule.knobs[simt::kWarpsKnob] = 2 * warps;
    return schedules;
  }

  SearchSpace searchSpace(const kernel::Kernel &kernel) const override {
    SearchSpace space = GpuBackend::searchSpace(kernel);
    if (chip.hasDpas && (kernel.contraction() || kernel.innerDot()))
      space.moves.emplace_back([](Schedule other) {
        other.knobs[kBlocksKnob] = other.knob(kBlocksKnob, 1) == 0 ? 1 : 0;
        return std::vector{other};
      });
    return space;
  }

private:
  /// Whether the usual tiles need twice the warps: in attention, whose rows are shared by half as
  /// many lanes as elsewhere, and where DPAS takes other factors than 16-bit floats.
  bool wouldSpill(const kernel::Kernel &kernel) const {
    if (simt::isNested(kernel) || !simt::isMatmul(kernel))
      return simt::isNested(kernel);
    const simt::MatrixTypes types = simt::matrixTypesOf(*kernel.contraction(), options.allowTf32);
    return !types.lhs.isFloat(16) && !vendor->matrixInstructions(types).empty();
  }

  Result<LaunchNeeds> lower(const TiledKernel &kernel) const override {
    func::FuncOp source = kernel.function;
    loadXeVM(source.getContext());
    if (chip.hasDpas && kernel.schedule.knob(kBlocksKnob, 1) != 0)
      simt::markBlockLoads(kernel, blockLoads2d());
    auto module = source->getParentOfType<ModuleOp>();
    const StringAttr name = source.getNameAttr();
    const int64_t sums = sumsOf(source);
    TW_TRY(LaunchNeeds needs,
           simt::lowerToThreads(kernel, *createVendor(chip, module, fenceFor(source))));

    auto lowered = module.lookupSymbol<LLVM::LLVMFuncOp>(name);
    lowered->setAttr(kSharedBytesAttr, Builder(module).getI64IntegerAttr(needs.scratchBytes));
    // Twice the registers leave room for half the threads.
    constexpr int64_t kFewSums = 32;
    if (chip.hasDpas && sums > kFewSums * needs.threads &&
        2 * needs.threads <= chip.limits.maxThreadsPerGroup)
      lowered.setPassthroughAttr(Builder(module).getStrArrayAttr(kLargeRegistersAttr));
    return needs;
  }

  Status compile(ModuleOp module, CodeForm form, GeneratedCode &generated) const override {
    for (const LLVM::LLVMFuncOp function : module.getOps<LLVM::LLVMFuncOp>())
      if (!function->getRegion(0).empty())
        declareSharedMemory(function);
    TW_CHECK(simt::defineMathFunctions(module));
    if (chip.hasDpas) {
      TW_CHECK(captureDiagnostics(module.getContext(), ErrorKind::Internal,
                                  [&] { return lowerXeVM(module); }));
    }
    carryBFloat16AsIntegers(module);

    TW_TRY(const auto machine, createMachine());
    llvm::LLVMContext context;
    TW_TRY(const auto translated, translateToLlvm(module, *machine, context));
    matchCallingConventions(*translated);
    TW_CHECK(optimize(*translated, *machine, kPipeline));
    if (!chip.hasDpas)
      hideNegations(*translated);
    using enum llvm::CodeGenFileType;
    TW_TRY(generated.code, form == CodeForm::LlvmIr
                               ? llvm::to_string(*translated)
                               : emitSpirv(*translated, *machine,
                                           form == CodeForm::Binary ? ObjectFile : AssemblyFile));
    return {};
  }

  const IntelChip &chip;
};

} // namespace

std::unique_ptr<Backend> createBackend(const Target &target, const BackendOptions &options) {
  return std::make_unique<IntelBackend>(target, options);
}

} // namespace tw::intel
