#pragma once

#include "graph/GraphDialect.h"
#include "reference/Body.h"
#include "reference/Reference.h"

namespace tw::reference {

/// The part of the source that `part` of the result depends on: whole lines along the scan.
Grid needOfScan(graph::ScanOp op, Grid part);
/// Gives at least `part` of the result.
Result<Tensor> evaluateScan(graph::ScanOp op, const Grid &part, const Tensor &source,
                            CheckOptions options);

} // namespace tw::reference
