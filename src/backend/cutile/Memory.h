// Loads, gathers and stores, through tensor views (see Views.h) or tiles of pointers.
#pragma once

#include "backend/cutile/Emitter.h"
#include "backend/cutile/Views.h"

namespace tw::cutile {

/// CUDA Tile orders only those accesses that pass a token from one to the next.
inline const ValueType kTokenType{.kind = ValueType::Kind::Token};

/// Whether the function both reads and writes `buffer`, so that the order matters.
bool needsOrder(mlir::Value buffer);

class Memory {
public:
  Memory(Emitter &emitter, std::span<const Guard> guards) : emitter(emitter), guards(guards) {}

  /// Of a tile.load, a tile.gather or a tile.store.
  void emitAccess(mlir::Operation *op);

  /// That of the last access that needs order. Empty if the function has none.
  Ids token;

private:
  struct Place {
    Id source; // a partition view, or pointers
    Ids indices;
    std::optional<Id> mask;
  };

  Place inTensorView(const simt::Access &access, const ViewStart &start);
  Place atPointers(const simt::Access &access);
  /// An index, with what it is known to be a multiple of.
  Id aligned(mlir::Value index);

  Emitter &emitter;
  std::span<const Guard> guards;
};

} // namespace tw::cutile
