// Loads and stores of tiles: what is known of their addresses, and the instructions for them.
#pragma once

#include "backend/simt/Thread.h"

namespace tw::simt {

/// Whether a tile.load, or a tile.store, touches `buffer`.
template <typename Op>
bool isAccessedBy(mlir::Value buffer) {
  return llvm::any_of(buffer.getUsers(), [](mlir::Operation *view) {
    return llvm::any_of(view->getUsers(), llvm::IsaPred<Op>);
  });
}

/// A tile.load or a tile.store.
struct Access {
  explicit Access(mlir::Operation *op);

  /// The layout that suits it best, with at most `maxWidth` elements in an instruction.
  Layout coalesced(ThreadBlock block, int64_t maxWidth) const;
  /// Whether `layout` suits it so well that a conversion would cost more than it saves.
  bool tolerates(const Layout &layout, ThreadBlock block) const;

  tile::ViewOp view;
  mlir::ValueRange indices;
  llvm::ArrayRef<bool> masked;
  mlir::Value tile;
  llvm::ArrayRef<int64_t> shape;
  mlir::Type elementType;

  /// The dimension whose elements lie closest together.
  int fastDim = 0;
  /// How many elements along it one aligned instruction can take, in a tile that is all in bounds
  /// and in one that may end anywhere.
  int64_t width = 1;
  int64_t edgeWidth = 1;
};

/// An access whose scalars have their values in the thread's code.
class Window {
public:
  /// `scalarOf` gives an integer address for the buffer.
  Window(const Thread &thread, const Access &access,
         llvm::function_ref<mlir::Value(mlir::Value)> scalarOf);

  struct Place {
    Address address;
    mlir::Value inBounds; // null if that is certain
  };
  /// Puts all elements out of bounds unless `condition` holds. That costs least if `dim` is masked
  /// and changes as often as the condition.
  void requireAlong(int dim, mlir::Value condition);
  /// Where the element in each register of `layout` lies.
  llvm::SmallVector<Place> places(const Layout &layout) const;

  Pieces load(const Layout &layout, mlir::TypedAttr padding, bool isReadOnly);
  void store(const Pieces &pieces, const Layout &layout);

private:
  /// `emit` gets the register digits of one instruction, and the layout of the instructions. If
  /// only tiles on the edge need narrow instructions, it is called for each side of a branch.
  using Emit = llvm::function_ref<Pieces(const Digits &moved, const Layout &instructions)>;
  Pieces withWidestInstructions(const Layout &layout, int64_t results, Emit emit);

  const Thread &thread;
  const Access &access;
  mlir::Value origin;                     // the address of the view's first element
  llvm::SmallVector<mlir::Value> strides; // in bytes, of the address's type
  llvm::SmallVector<mlir::Value> indices; // of the address's type
  llvm::SmallVector<mlir::Value> extents; // i32: the part of the tile in bounds; null if all of it
  mlir::Value required;                   // null if nothing is
};

} // namespace tw::simt
