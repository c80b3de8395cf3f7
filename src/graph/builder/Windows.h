#pragma once

#include "graph/Builder.h"

namespace tw::graph {

/// Checks that the options of the function `name` are for `count` spatial axes, and in range.
Status checkWindowOptions(const Emitter &emitter, std::string_view name, size_t count,
                          const WindowOptions &options);

} // namespace tw::graph
