// What each value of a linalg function stands for in the graph that is being built.
//
// A memref is a view of a buffer, and a buffer is the tensor that was last written to it:
//
//   linalg.fill ins(%zero) outs(%c)         c0 = fill(zero)
//   linalg.matmul ins(%a, %b) outs(%c)      c1 = generic(a, b, c0)
//   %flat = memref.collapse_shape %c        another view of the same buffer
//   memref.copy %flat, %d                   d1 = reshape(c1)
//
// A scalar that comes from an array is a tensor of rank 0; any other is a scalar in the graph too.
#pragma once

#include "frontend/linalg/SizeSolver.h"

#include "mlir/IR/Builders.h"

#include <deque>
#include <map>

namespace tw::frontend {

class ValueTable {
public:
  ValueTable(mlir::ImplicitLocOpBuilder &builder, SizeSolver &sizes)
      : builder(builder), sizes(sizes) {}

  /// Says what `source` holds, and checks that against its type. A memref gets a new buffer.
  Status define(mlir::Value source, mlir::Value contents);
  /// Says that `source` is the elements of `base` in another shape, and for a memref, its buffer.
  Status defineView(mlir::Value source, mlir::Value base, const Shape &shape);
  mlir::Value read(mlir::Value source);
  void write(mlir::Value memref, mlir::Value contents);
  bool wasWritten(mlir::Value memref) const { return views.at(memref).buffer->wasWritten; }
  Shape shapeOf(mlir::Value source) const;

  /// Says that an index is a size that the arguments' shapes decide.
  void defineSize(mlir::Value index, const SizeExpr &size) { knownSizes[index] = size; }
  Result<SizeExpr> sizeOf(mlir::OpFoldResult index) const;

  /// A printed graph names its sizes s0, s1, ... This finds out what they are from an argument.
  void learnPrintedSymbols(mlir::Type type, const Shape &shape);
  Result<Shape> translatePrinted(const Shape &shape) const;

private:
  struct Buffer {
    mlir::Value contents;
    bool wasWritten = false;
  };
  struct View {
    Buffer *buffer = nullptr;
    Shape shape;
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
