// What each value of a linalg function stands for in the graph that is being built.
//
// A memref is a view of a buffer, and a buffer is the tensor that was last written to it:
//
//   linalg.fill ins(%zero) outs(%c)         c0 = fill(zero)
//   linalg.matmul ins(%a, %b) outs(%c)      c1 = generic(a, b, c0)
//   %flat = memref.collapse_shape %c        another view of the same buffer
//   memref.copy %flat, %d                   d1 = reshape(c1)
//   %row = memref.subview %c[1, 0] ...      a view through a window
//   linalg.fill ins(%one) outs(%row)        c2 = c1, with ones in that window
//
// A scalar that comes from an array is a tensor of rank 0; any other is a scalar in the graph too.
#pragma once

#include "frontend/linalg/Windows.h"

#include <deque>
#include <map>

namespace tw::frontend {

class ValueTable {
public:
  ValueTable(mlir::ImplicitLocOpBuilder &builder, SizeSolver &sizes)
      : builder(builder), sizes(sizes) {}

  /// Says what `source` holds, and checks that against its type. A memref gets a new buffer.
  Status define(mlir::Value source, mlir::Value contents);
  /// Says that `source` is the elements of `base`, or of a window in it, in another shape. Memrefs
  /// then share their buffer.
  Status defineView(mlir::Value source, mlir::Value base, const Shape &shape,
                    const std::optional<Window> &window = std::nullopt);
  mlir::Value read(mlir::Value source);
  void write(mlir::Value memref, mlir::Value contents);
  bool wasWritten(mlir::Value memref) const { return views.at(memref).buffer->wasWritten; }
  Shape shapeOf(mlir::Value source) const;

  /// Says that an index is a size that the arguments' shapes decide.
  void defineSize(mlir::Value index, const SizeExpr &size) { knownSizes[index] = size; }
  std::optional<SizeExpr> knownSize(mlir::OpFoldResult index) const;
  Result<SizeExpr> sizeOf(mlir::OpFoldResult index) const;
  Result<Shape> shapeFrom(llvm::ArrayRef<mlir::OpFoldResult> indices);

  /// A printed graph names its sizes s0, s1, ... This finds out what they are from an argument.
  void learnPrintedSymbols(mlir::Type type, const Shape &shape);
  Result<Shape> translatePrinted(const Shape &shape) const;
  /// Of the result of an op of the graph dialect.
  Result<Shape> printedShapeOf(mlir::Operation *op);

private:
  struct Buffer {
    mlir::Value contents;
    bool wasWritten = false;
  };
  struct Step {
    Shape whole;
    Window window;
  };
  struct View {
    Buffer *buffer = nullptr;
    Shape shape;
    /// The windows that lead from the buffer to the view, each after a reshape.
    std::vector<Step> path;
  };

  Status checkType(mlir::Value source, const Shape &shape);

  mlir::ImplicitLocOpBuilder &builder;
  SizeSolver &sizes;
  std::deque<Buffer> buffers;
  llvm::DenseMap<mlir::Value, View> views;
  llvm::DenseMap<mlir::Value, mlir::Value> values;
  llvm::DenseMap<mlir::Value, SizeExpr> knownSizes;
  std::map<int, SizeExpr> printedSymbols;
};

} // namespace tw::frontend
