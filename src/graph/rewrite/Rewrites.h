// Rewrites of a whole graph that leave fusion less to do. Each is one of the changes that
// docs/numerics.md allows.
#pragma once

#include "graph/rewrite/Editor.h"

namespace tw::graph {

/// Runs all of those below.
void rewriteGraph(mlir::func::FuncOp function);

/// A batch norm, or any other constant scale of each column of a product, moves into the weights:
///
///   (conv(x, w) + b - mean) * s + t     becomes     conv(x, w * s) + ((b - mean) * s + t)
void foldScalesIntoWeights(Editor &editor);

/// Exporters scale both the queries and the keys, and scaled keys would have to be stored:
///
///   (q * a) @ (k * b)     becomes     (q * a * b) @ k
void gatherScalesOfFactors(Editor &editor);

/// The projections to queries, keys and values become slices of one product:
///
///   x @ u + a, x @ v + b     become slices of     x @ concat(u, v) + concat(a, b)
void mergeSiblingProducts(Editor &editor);

} // namespace tw::graph
