// Runs LLVM 22's SPIR-V code generator, which keeps its tables in one static object.
//
// So only one module can be written at a time. And the table of labels, whose key is a function's
// address and a block's number, is never emptied: a function that lies where an earlier one did
// would get that one's labels, and ids would be defined twice. Here each block is written under a
// number that no block has had before.
#pragma once

#include "support/Error.h"

#include "llvm/IR/Module.h"
#include "llvm/Target/TargetMachine.h"

namespace tw::intel {

/// As emitCode.
Result<std::string> runCodeGenerator(llvm::Module &module, llvm::TargetMachine &machine,
                                     llvm::CodeGenFileType type);

} // namespace tw::intel
