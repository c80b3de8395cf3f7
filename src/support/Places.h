// A place in a model is a node, not a line. It travels as a SourceLocation all the same, through
// MLIR's locations and a module's table of lines: the file is "node '/fc/Gemm' (Gemm)", and the
// line counts the nodes from 1.
#pragma once

#include "support/Error.h"

#include <span>

namespace tw {

SourceLocation placeOfNode(std::string_view name, std::string_view type, int number);
bool isNode(const SourceLocation &place);
/// "FILE:LINE:COL", or as much of it as is known, or the node.
std::string formatPlace(const SourceLocation &place);

/// Of those places that are nodes, in the model's order and each once.
std::vector<std::string> nodeNamesOf(std::span<const SourceLocation> places);
/// The first of some names, as "/fc/Gemm +2".
std::string abbreviateNodes(std::span<const std::string> names);

} // namespace tw
