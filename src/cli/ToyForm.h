// The command line of the Toy tutorial's compilers, as a spelling of ours.
//
//   prog.toy -emit=mlir -opt     compile prog.toy --emit toy --opt
//   prog.toy -emit=jit           run prog.toy
#pragma once

#include "support/Error.h"

#include <string>
#include <vector>

namespace tw::cli {

/// For arguments that do not start with a command. Those that ask for help stay as they are.
Result<std::vector<std::string>> translateToyForm(const std::vector<std::string> &arguments);

} // namespace tw::cli
