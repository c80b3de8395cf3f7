// From LLVM IR to PTX, for all that ptxas takes: LLVM 22 would abort on a few such instructions.
#pragma once

#include "backend/Llvm.h"
#include "target/Target.h"

namespace tw::nvidia {

/// From PTX 9.0, which renamed sm_101, its code has the new name.
Result<std::unique_ptr<llvm::TargetMachine>> createPtxMachine(const NvidiaChip &chip,
                                                              int ptxVersion);

Result<std::string> emitPtx(llvm::Module &module, const NvidiaChip &chip, int ptxVersion);

} // namespace tw::nvidia
