#pragma once

#include "frontend/toy/Ast.h"

namespace tw::toy {

/// Checks only the syntax, and that literals are neither ragged nor empty.
Result<ast::File> parse(std::string_view text, const std::string &fileName);

} // namespace tw::toy
