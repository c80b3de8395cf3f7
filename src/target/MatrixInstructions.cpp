#include "target/MatrixInstructions.h"

namespace tw {
namespace {

/// An instruction with the types that are there, if any is.
void add(std::vector<MatrixInstruction> &list, std::string_view name,
         std::initializer_list<std::pair<std::string_view, bool>> types) {
  MatrixInstruction instruction{name};
  for (const auto &[type, isThere] : types)
    if (isThere)
      instruction.inputTypes.push_back(type);
  if (!instruction.inputTypes.empty())
    list.push_back(std::move(instruction));
}

std::vector<MatrixInstruction> instructionsOf(const NvidiaChip &chip) {
  const bool isSpecific = chip.reach != NvidiaChip::Reach::Later;
  const bool hasNarrowMma = isSpecific && chip.family() == 120;
  std::vector<MatrixInstruction> list;
  add(list, "mma.sync",
      {{"f16", chip.sm >= 70},
       {"bf16", chip.hasWideMma},
       {"tf32", chip.hasWideMma},
       {"f64", chip.hasWideMma},
       {"i8", chip.sm >= 75},
       {"fp8", chip.hasFp8Mma},
       {"fp6", hasNarrowMma},
       {"fp4", hasNarrowMma}});
  if (chip.hasWgmma)
    list.push_back({"wgmma", {"f16", "bf16", "tf32", "i8", "fp8"}});
  if (chip.hasTcgen05)
    add(list, "tcgen05",
        {{"f16", true},
         {"bf16", true},
         {"tf32", true},
         {"i8", chip.reach == NvidiaChip::Reach::Exact && chip.sm != 103},
         {"fp8", true},
         {"fp6", true},
         {"fp4", true}});
  return list;
}

MatrixInstruction instructionOf(AmdChip::Architecture architecture) {
  using enum AmdChip::Architecture;
  switch (architecture) {
  case Cdna2:
    return {"mfma", {"f16", "bf16", "f32", "f64", "i8"}};
  case Cdna3:
    return {"mfma", {"f16", "bf16", "tf32", "f32", "f64", "i8", "fp8"}};
  case Cdna4:
    return {"mfma", {"f16", "bf16", "f32", "f64", "i8", "fp8", "fp6", "fp4"}};
  case Rdna3:
    return {"wmma", {"f16", "bf16", "i8", "i4"}};
  case Rdna4:
    return {"wmma", {"f16", "bf16", "i8", "i4", "fp8"}};
  case Gfx1250:
    break;
  }
  return {"wmma", {"f16", "bf16", "f32", "i8", "fp8", "fp6", "fp4"}};
}

} // namespace

std::vector<MatrixInstruction> matrixInstructionsOf(const Target &target) {
  if (target.nvidia != nullptr)
    return instructionsOf(*target.nvidia);
  if (target.amd != nullptr)
    return {instructionOf(target.amd->architecture)};
  if (target.intel != nullptr && target.intel->hasDpas)
    return {{"dpas", {"f16", "bf16", "tf32", "i8", "i4"}}};
  return {};
}

} // namespace tw
