// Loads and stores of tiles: what is known of their addresses, and the instructions for them.
#pragma once

#include "backend/simt/Thread.h"

namespace tw::simt {

/// Whether the function loads or gathers from `buffer`, and whether it stores to it.
bool isRead(mlir::Value buffer);
bool isWritten(mlir::Value buffer);

/// What the values of the tile function have become.
struct Values {
  /// A buffer becomes an integer address.
  std::function<Pieces(mlir::Value)> piecesOf;
  std::function<const Layout &(mlir::Value)> layoutOf;
  /// A tile in any layout. If it is recomputable, that may cover only a part of it.
  std::function<Pieces(mlir::Value, const Layout &)> piecesIn;
  /// Emits an elementwise op on the pieces of each operand.
  std::function<Pieces(mlir::Operation *, llvm::ArrayRef<Pieces>)> apply;
};

/// A tile.load, a tile.gather or a tile.store.
struct Access {
  explicit Access(mlir::Operation *op);

  /// The layout that suits it best, with at most `maxWidth` elements in an instruction.
  Layout coalesced(ThreadBlock block, int64_t maxWidth) const;
  /// Whether `layout` suits it so well that a conversion would cost more than it saves.
  bool tolerates(const Layout &layout, ThreadBlock block) const;
  mlir::Value buffer() const { return tile::ViewOp(view).getBuffer(); }

  tile::ViewOp view;
  mlir::ValueRange indices;
  llvm::ArrayRef<bool> masked;
  mlir::Value tile;
  llvm::ArrayRef<int64_t> shape;
  mlir::Type elementType;
  mlir::TypedAttr padding; // unless it is a store
  mlir::Value offsets;     // these two may be null
  mlir::Value predicate;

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
  /// Later layouts have the threads of `layout`, and some of its registers.
  Window(const Thread &thread, const Access &access, const Values &values, const Layout &layout);

  struct Place {
    Address address;
    mlir::Value inBounds; // null if that is certain
  };
  /// Puts all elements out of bounds unless `condition` holds. That costs least if `dim` is masked
  /// and changes as often as the condition.
  void requireAlong(int dim, mlir::Value condition);
  /// Where the element in each register of `layout` lies.
  llvm::SmallVector<Place> places(const Layout &layout) const;

  /// How many elements along `dim` are in bounds, as an i32 that may exceed the tile. Null if all.
  mlir::Value extentAlong(int dim) const { return extents[dim]; }

  Pieces load(const Layout &layout);
  void store(const Pieces &pieces, const Layout &layout);

private:
  /// `emit` gets the register digits of one instruction, and the layout of the instructions. If
  /// only tiles on the edge need narrow instructions, it is called for each side of a branch.
  using Emit = llvm::function_ref<Pieces(const Digits &moved, const Layout &instructions)>;
  Pieces withWidestInstructions(const Layout &layout, int64_t results, Emit emit);

  void displace(llvm::MutableArrayRef<Place> places, const Digits &placeRegisters) const;

  const Thread &thread;
  const Access &access;
  mlir::Value origin;                     // the address of the view's first element
  llvm::SmallVector<mlir::Value> strides; // in bytes, of the address's type
  llvm::SmallVector<mlir::Value> indices; // of the address's type
  llvm::SmallVector<mlir::Value> extents; // i32: the part of the tile in bounds; null if all of it
  mlir::Value required;                   // null if nothing is
  /// Of a gather, for each of these registers. Either may be empty.
  Digits registers;
  Pieces offsets;
  Pieces predicates;
};

} // namespace tw::simt
