// What each NVVM op and PTX instruction needs. test/python/cross_ptxas.py holds this to ptxas.
#pragma once

#include "backend/Instruction.h"
#include "target/Requirement.h"

namespace tw::nvidia {

struct Rule {
  Pattern pattern;
  Requirement requirement;
};

/// An instruction needs all that its matching rules ask. Of these, later ones allow fewer chips.
std::span<const Rule> rules();

/// A form that MLIR's verifier takes and no target can.
struct Flaw {
  Pattern pattern;
  std::string_view need;
};

std::span<const Flaw> flaws();

} // namespace tw::nvidia
