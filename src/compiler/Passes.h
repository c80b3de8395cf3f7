// The compiler's stages as passes, so that `tilewright opt` can run each alone on printed IR:
//
//   --tw-outline              a graph          -> kernels and their host function
//   --tw-tile=target=TARGET   kernels          -> tile IR, by default schedules or `schedule=FILE`
//   --tw-assign-programs      parallel loops   -> arithmetic on the program's number
#pragma once

namespace mlir {
class DialectRegistry;
} // namespace mlir

namespace tw {

/// Also adds the graph, kernel and tile dialects to `registry`.
void registerPasses(mlir::DialectRegistry &registry);

} // namespace tw
