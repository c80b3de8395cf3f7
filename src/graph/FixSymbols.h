#pragma once

#include "graph/Program.h"

#include <map>

namespace tw::graph {

/// A copy of `program` in which the symbols named in `values` are constants. Other names are
/// passed over, since they may belong to another function.
Result<Program> fixSymbols(const Program &program, const std::map<std::string, int64_t> &values);

} // namespace tw::graph
