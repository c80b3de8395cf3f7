#include "graph/rewrite/Rewrites.h"

namespace tw::graph {

void rewriteGraph(mlir::func::FuncOp function) {
  for (const auto rewrite : {foldScalesIntoWeights, gatherScalesOfFactors, mergeSiblingProducts}) {
    Editor editor(function);
    rewrite(editor);
    editor.finish();
  }
}

} // namespace tw::graph
