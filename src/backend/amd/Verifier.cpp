#include "backend/Verifier.h"

#include "backend/Instruction.h"
#include "backend/TargetVerifier.h"
#include "graph/Diagnostics.h"

#include "mlir/IR/BuiltinAttributes.h"

#include <fmt/ranges.h>

using namespace mlir;

namespace tw::amd {
namespace {

/// A bit for each AmdChip::Architecture.
enum Architectures : uint8_t {
  None = 0,
  Cdna2 = 1,
  Cdna3 = 2,
  Cdna4 = 4,
  Rdna3 = 8,
  Rdna4 = 16,
  Gfx1250 = 32
};
constexpr std::array kNames{"gfx90a", "gfx942", "gfx950", "gfx11", "gfx120x", "gfx1250"};

struct Rule {
  Pattern pattern;
  unsigned architectures;
  int lanes = 0; // that a wave must have, if it matters
};

// The first rule that matches decides. RDNA's ops take other operands for each architecture and
// size of wave, so `A=` and `D=` give the types of the first operand and of the result.
constexpr auto kRules = std::to_array<Rule>({
    {{"mfma", "32x32x8i8|16x16x16i8"}, Cdna2},
    {{"mfma", "32x32x2bf16|16x16x2bf16|4x4x2bf16|32x32x4bf16|16x16x8bf16 !1k"}, Cdna2},
    {{"mfma", "xf32"}, Cdna3},
    {{"mfma", "f16|bf16|f8f6f4|16x16x64|32x32x32"}, Cdna4},
    {{"mfma", "i8|fp8|bf8"}, Cdna3 | Cdna4},
    {{"mfma"}, Cdna2 | Cdna3 | Cdna4},
    {{"smfmac", "16x16x128|32x32x64"}, Cdna4},
    {{"smfmac", "f16|bf16 16x16x64|32x32x32"}, Cdna4},
    {{"smfmac"}, Cdna3 | Cdna4},

    {{"wmma", "!16x16x16|iu4"}, Gfx1250},
    {{"wmma.f16|wmma.bf16", "A=16xf16|A=16xi16 D=16xf16|D=16xi16"}, Rdna3, 32},
    {{"wmma.f16|wmma.bf16", "A=16xf16|A=16xi16 D=8xf16|D=8xi16"}, Rdna3, 64},
    {{"wmma.f16|wmma.bf16", "A=8xf16|A=8xi16 D=8xf16|D=8xi16"}, Rdna4, 32},
    {{"wmma.f16|wmma.bf16", "A=4xf16|A=4xi16 D=4xf16|D=4xi16"}, Rdna4, 64},
    {{"wmma.f32", "f16|bf16 A=16xf16|A=16xi16 D=8xf32"}, Rdna3, 32},
    {{"wmma.f32", "f16|bf16 A=16xf16|A=16xi16 D=4xf32"}, Rdna3, 64},
    {{"wmma.f32", "f16|bf16 A=8xf16|A=8xi16 D=8xf32"}, Rdna4, 32},
    {{"wmma.f32", "f16|bf16 A=4xf16|A=4xi16 D=4xf32"}, Rdna4, 64},
    {{"wmma", "iu8 A=4xi32 D=8xi32"}, Rdna3, 32},
    {{"wmma", "iu8 A=4xi32 D=4xi32"}, Rdna3, 64},
    {{"wmma.i32.16x16x16.iu4", "A=2xi32 D=8xi32"}, Rdna3, 32},
    {{"wmma.i32.16x16x16.iu4", "A=2xi32 D=4xi32"}, Rdna3, 64},
    {{"wmma.i32.16x16x16.iu4", "A=i32 D=8xi32"}, Rdna4, 32},
    {{"wmma", "!f16|bf16 A=2xi32 D=8xi32|D=8xf32"}, Rdna4, 32},
    {{"wmma", "!f16|bf16 A=i32 D=4xi32|D=4xf32"}, Rdna4, 64},
    {{"wmma"}, None},
});

std::string shortName(Type type) {
  const std::string text = printed(type);
  StringRef name = text;
  name.consume_front("vector<");
  return name.rtrim('>').str();
}

int lanesAround(Operation *op, const AmdChip &chip) {
  for (; op != nullptr; op = op->getParentOp())
    if (const auto lanes = op->getAttrOfType<IntegerAttr>(kLanesAttr))
      return lanes.getInt();
  return chip.limits.lanesPerSubgroup;
}

std::string lackOf(const Rule &rule, const std::string &subject, Operation *op,
                   const AmdChip &chip) {
  if (rule.architectures == None)
    return fmt::format("{} needs operands of the types that gfx11 or gfx120x has", subject);
  std::vector<std::string_view> names;
  for (const auto [bit, name] : llvm::enumerate(kNames))
    if (rule.architectures >> bit & 1)
      names.emplace_back(name);
  if (!llvm::is_contained(names, kNames[static_cast<size_t>(chip.architecture)]))
    return fmt::format("{} needs {}", subject, fmt::join(names, " or "));
  if (rule.lanes != 0 && rule.lanes != lanesAround(op, chip))
    return fmt::format("{} needs waves of {} lanes", subject, rule.lanes);
  return "";
}

class AmdVerifier final : public TargetVerifier {
public:
  std::vector<Need> needsOf(Operation *op) override {
    const StringRef name = op->getName().getStringRef();
    if (!name.starts_with(kPrefix) || op->getNumOperands() == 0 || op->getNumResults() == 0)
      return {};
    Instruction instruction(name, kPrefix);
    instruction.add("A=" + shortName(op->getOperand(0).getType()));
    instruction.add("D=" + shortName(op->getResult(0).getType()));
    for (const Rule &rule : kRules)
      if (std::optional<std::string> subject = instruction.match(rule.pattern))
        return {[&rule, op, subject = std::move(*subject)](const Target &target) {
          return lackOf(rule, subject, op, *target.amd);
        }};
    return {};
  }

  bool knows(std::string_view opName) const override {
    const Instruction instruction(opName, kPrefix);
    return llvm::any_of(kRules, [&](const Rule &rule) { return instruction.match(rule.pattern); });
  }

private:
  static constexpr StringLiteral kPrefix = "rocdl.";
};

} // namespace

std::unique_ptr<TargetVerifier> createVerifier() { return std::make_unique<AmdVerifier>(); }

} // namespace tw::amd
