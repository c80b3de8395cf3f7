// Math functions come from libdevice, NVIDIA's library of LLVM bitcode, unless ours are shorter.
#pragma once

#include "support/Error.h"

#include "mlir/IR/BuiltinOps.h"
#include "llvm/IR/Module.h"
#include "llvm/Target/TargetMachine.h"

namespace tw::nvidia {

/// Turns each math op that is no instruction of the GPU into a call, or spells it out.
Status lowerMath(mlir::ModuleOp module);

/// Links the functions that `module` calls, and inlines them unless that makes too much code.
/// A module that calls none needs no libdevice.
Status linkLibdevice(llvm::Module &module, llvm::TargetMachine &machine);

} // namespace tw::nvidia
