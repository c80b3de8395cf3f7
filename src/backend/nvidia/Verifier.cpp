#include "backend/Verifier.h"

#include "backend/TargetVerifier.h"
#include "backend/nvidia/Requirements.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "llvm/ADT/TypeSwitch.h"

#include <deque>

using namespace mlir;

namespace tw::nvidia {
namespace {

constexpr StringLiteral kIntrinsicPrefix = "llvm.nvvm.";

/// What the tables say of one instruction.
class Demands {
public:
  explicit Demands(const Instruction &instruction) {
    for (const Rule &rule : rules())
      if (std::optional<std::string> subject = instruction.match(rule.pattern))
        matches.emplace_back(std::move(*subject), &rule.requirement);
    for (const auto &[pattern, need] : flaws())
      if (const std::optional<std::string> subject = instruction.match(pattern))
        flaw = fmt::format("{} needs {}", *subject, need);
  }

  bool isEmpty() const { return matches.empty(); }

  int ptxOn(const NvidiaChip &chip) const {
    int version = 0;
    for (const auto &[subject, requirement] : matches)
      version = std::max(version, requirement->ptxOn(chip));
    return version;
  }

  std::string lackOn(const Target &target) const {
    if (!flaw.empty())
      return flaw;
    const NvidiaChip &chip = *target.nvidia;
    for (const auto &[subject, requirement] : llvm::reverse(matches))
      if (!requirement->allows(chip))
        return fmt::format("{} needs {}", subject, requirement->describeChips());
    if (const int version = ptxOn(chip); target.ptxVersion != 0 && target.ptxVersion < version)
      for (const auto &[subject, requirement] : matches)
        if (requirement->ptxOn(chip) == version)
          return fmt::format("{} needs PTX {} (+ptx{}) or later", subject, dottedVersion(version),
                             version);
    return "";
  }

private:
  std::vector<std::pair<std::string, const Requirement *>> matches;
  std::string flaw;
};

/// The opcode of each statement, after its braces, label and guard: "mapa.u32" for
/// `{ again: @p mapa.u32 a, b, c;`. A directive gives none.
SmallVector<StringRef> opcodesOf(StringRef ptx) {
  SmallVector<StringRef> opcodes;
  bool isAmongOperands = false;
  while (!(ptx = ptx.ltrim(" \t\r\n{}")).empty()) {
    if (ptx.starts_with("//") || ptx.starts_with("/*")) {
      ptx = ptx.split(ptx[1] == '/' ? "\n" : "*/").second;
    } else if (ptx.consume_front(";")) {
      isAmongOperands = false;
    } else {
      const StringRef token = ptx.take_front(ptx.find_first_of(" \t\r\n;/{[", 1));
      ptx = ptx.drop_front(token.size());
      if (isAmongOperands || token.starts_with("@") || token.ends_with(":"))
        continue;
      isAmongOperands = true;
      if (llvm::isAlpha(token.front()))
        opcodes.push_back(token);
    }
  }
  return opcodes;
}

bool reachesCluster(Operation *op) {
  const auto isInCluster = [](Type type) {
    const auto pointer = dyn_cast<LLVM::LLVMPointerType>(type);
    return pointer && pointer.getAddressSpace() == NVVM::NVVMMemorySpace::SharedCluster;
  };
  return llvm::any_of(op->getOperandTypes(), isInCluster) ||
         llvm::any_of(op->getResultTypes(), isInCluster);
}

/// Every chip has the other ops of the LLVM dialect, which are by far the most.
bool dependsOnChip(Operation *op) {
  return llvm::TypeSwitch<Operation *, bool>(op)
      .Case<LLVM::LoadOp, LLVM::StoreOp>([](auto access) {
        return access.getOrdering() != LLVM::AtomicOrdering::not_atomic || reachesCluster(access);
      })
      .Case<LLVM::AtomicRMWOp, LLVM::AtomicCmpXchgOp, LLVM::FenceOp, LLVM::AddrSpaceCastOp>(
          [](auto) { return true; })
      .Default(isa_and_present<NVVM::NVVMDialect>(op->getDialect()));
}

/// Words for what operands, and attributes that are mere numbers, tell about the form of an op.
void addOperandWords(Instruction &instruction, Operation *op) {
  const auto addIf = [&](auto condition, StringRef word) {
    if (condition)
      instruction.add(word);
  };
  addIf(reachesCluster(op), "shared::cluster");
  llvm::TypeSwitch<Operation *>(op)
      .Case([&](NVVM::MBarrierArriveOp it) { addIf(it.getCount(), "count"); })
      .Case([&](NVVM::MBarrierTestWaitOp it) {
        addIf(it.getStateOrPhase().getType().isInteger(32), "parity");
      })
      .Case([&](NVVM::CpAsyncBulkSharedCTAToGlobalOp it) { addIf(it.getByteMask(), "byte_mask"); })
      .Case([&](NVVM::Tcgen05StOp it) { addIf(it.getOffset(), "offset"); })
      .Case<NVVM::Tcgen05MMAOp, NVVM::Tcgen05MMASparseOp>(
          [&](auto it) { addIf(it.getScaleInputD(), "scale"); })
      .Case<NVVM::WMMALoadOp, NVVM::WMMAStoreOp, NVVM::WMMAMmaOp>([&](auto it) {
        instruction.add(fmt::format("m{}n{}k{}", it.getM(), it.getN(), it.getK()));
      })
      .Case<LLVM::LoadOp, LLVM::StoreOp>(
          [&](auto it) { instruction.add(stringifyAtomicOrdering(it.getOrdering())); });
}

Instruction instructionOfKernel(LLVM::LLVMFuncOp function) {
  Instruction instruction("llvm.func", "llvm.");
  for (const NamedAttribute attribute : function->getDiscardableAttrs())
    instruction.add(attribute.getName());
  const StringRef gridConstant = NVVM::NVVMDialect::getGridConstantAttrName();
  for (unsigned index = 0; index < function.getNumArguments(); ++index)
    if (function.getArgAttr(index, gridConstant))
      instruction.add(gridConstant);
  return instruction;
}

class NvidiaVerifier final : public TargetVerifier {
public:
  std::vector<Need> needsOf(Operation *op) override {
    std::vector<Need> needs;
    for (const Demands *demands : demandsOf(op))
      if (!demands->isEmpty())
        needs.emplace_back([=](const Target &target) { return demands->lackOn(target); });
    return needs;
  }

  bool knows(std::string_view opName) const override {
    return !Demands(Instruction(opName, "nvvm.")).isEmpty();
  }

  SmallVector<const Demands *> demandsOf(Operation *op) {
    if (auto assembly = dyn_cast<LLVM::InlineAsmOp>(op))
      return demandsOfPtx(assembly.getAsmString());
    if (auto assembly = dyn_cast<NVVM::InlinePtxOp>(op))
      return demandsOfPtx(assembly.getPtxCode());
    if (auto call = dyn_cast<LLVM::CallIntrinsicOp>(op))
      return demandsOfCall(call.getIntrin());
    if (auto call = dyn_cast<LLVM::CallOp>(op))
      return demandsOfCall(call.getCallee().value_or(""));
    if (auto function = dyn_cast<LLVM::LLVMFuncOp>(op))
      return {&ofOps.emplace_back(instructionOfKernel(function))};
    if (!dependsOnChip(op))
      return {};
    Instruction instruction = Instruction::of(op);
    addOperandWords(instruction, op);
    return {&ofOps.emplace_back(instruction)};
  }

private:
  SmallVector<const Demands *> demandsOfPtx(StringRef ptx) {
    SmallVector<const Demands *> all;
    for (const StringRef opcode : opcodesOf(ptx))
      all.push_back(demandsOfSpelling(opcode, ""));
    return all;
  }

  SmallVector<const Demands *> demandsOfCall(StringRef callee) {
    if (!callee.starts_with(kIntrinsicPrefix))
      return {};
    return {demandsOfSpelling(callee, kIntrinsicPrefix)};
  }

  /// A generated kernel has thousands of statements, but few opcodes.
  const Demands *demandsOfSpelling(StringRef spelling, StringRef prefix) {
    auto known = ofSpellings.find(spelling);
    if (known == ofSpellings.end())
      known = ofSpellings.try_emplace(spelling, Instruction(spelling, prefix)).first;
    return &known->second;
  }

  llvm::StringMap<Demands> ofSpellings;
  std::deque<Demands> ofOps;
};

} // namespace

std::unique_ptr<TargetVerifier> createVerifier() { return std::make_unique<NvidiaVerifier>(); }

} // namespace tw::nvidia

int tw::ptxVersionFor(Operation *module, const Target &target) {
  if (target.ptxVersion != 0)
    return target.ptxVersion;
  nvidia::NvidiaVerifier verifier;
  int version = target.nvidia->lowestPtx;
  module->walk([&](Operation *op) {
    for (const auto *demands : verifier.demandsOf(op))
      version = std::max(version, demands->ptxOn(*target.nvidia));
  });
  return version;
}
