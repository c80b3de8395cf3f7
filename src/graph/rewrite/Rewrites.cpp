#include "graph/rewrite/Rewrites.h"

namespace tw::graph {

void rewriteGraph(mlir::func::FuncOp function) {
  Editor editor(function);
  for (const auto rewrite : {foldScalesIntoWeights, gatherScalesOfFactors, mergeSiblingProducts}) {
    rewrite(editor);
    editor.finish();
  }
}

} // namespace tw::graph
