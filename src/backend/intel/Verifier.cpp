#include "backend/TargetVerifier.h"

#include "mlir/Dialect/LLVMIR/XeVMDialect.h"
#include "mlir/IR/BuiltinTypes.h"

using namespace mlir;

namespace tw::intel {
namespace {

using enum xevm::ElemType;

constexpr int kColumns = 16; // one for each lane
constexpr std::array kRows{1, 2, 4, 8};

/// The forms of DPAS, which pvc and bmg both have.
struct Form {
  std::array<xevm::ElemType, 2> inputs; // A and B may each be either
  std::array<xevm::ElemType, 2> sums;
  int depth;
};
constexpr auto kForms = std::to_array<Form>({
    {{TF32, TF32}, {F32, F32}, 8},
    {{F16, F16}, {F32, F16}, 16},
    {{BF16, BF16}, {F32, BF16}, 16},
    {{S8, U8}, {S32, S32}, 32},
    {{S4, U4}, {S32, S32}, 64},
});

std::string lackOf(xevm::MMAOp op) {
  const xevm::MMATypesAttr types = op.getTypes();
  const xevm::MMAShapeAttr shape = op.getShape();
  const auto name = [](xevm::ElemType type) { return stringifyElemType(type).str(); };
  const auto *const form = llvm::find_if(kForms, [&](const Form &it) {
    return llvm::is_contained(it.inputs, types.getA()) &&
           llvm::is_contained(it.inputs, types.getB());
  });
  if (form == kForms.end())
    return fmt::format(
        "xevm.mma of {} and {} needs inputs that are both tf32, f16, bf16, of 8 bits "
        "or of 4 bits",
        name(types.getA()), name(types.getB()));
  const std::string subject = "xevm.mma of " + name(types.getA());
  if (!llvm::is_contained(form->sums, types.getD()) ||
      (op.getC() && !llvm::is_contained(form->sums, types.getC())))
    return fmt::format("{} needs sums of {}{}", subject, name(form->sums[0]),
                       form->sums[0] == form->sums[1] ? "" : " or " + name(form->sums[1]));
  if (!llvm::is_contained(kRows, shape.getM()) || shape.getN() != kColumns ||
      shape.getK() != form->depth)
    return fmt::format("{} needs m = 1, 2, 4 or 8, n = {} and k = {}", subject, kColumns,
                       form->depth);
  if (op.getD().getType().getNumElements() != shape.getM())
    return fmt::format("{} needs a result of {} elements, one for each row", subject, shape.getM());
  return "";
}

class IntelVerifier final : public TargetVerifier {
public:
  std::vector<Need> needsOf(Operation *op) override {
    if (!isa<xevm::MMAOp, xevm::BlockLoad2dOp, xevm::BlockStore2dOp, xevm::BlockPrefetch2dOp>(op))
      return {};
    return {[=](const Target &target) {
      if (!target.intel->hasDpas)
        return fmt::format("{} needs a chip with DPAS", op->getName().getStringRef().str());
      return isa<xevm::MMAOp>(op) ? lackOf(cast<xevm::MMAOp>(op)) : "";
    }};
  }

  bool knows(std::string_view opName) const override {
    return StringRef(opName) == xevm::MMAOp::getOperationName();
  }
};

} // namespace

std::unique_ptr<TargetVerifier> createVerifier() { return std::make_unique<IntelVerifier>(); }

} // namespace tw::intel
