// Where the elements of a tile lie in shared memory, and the instructions that move them.
#pragma once

#include "backend/simt/Layout.h"
#include "backend/simt/Swizzle.h"

namespace tw::simt {

/// A layout, split into what one instruction moves and what the addresses have to supply.
struct SharedAccess {
  enum class Kind : uint8_t { Vector, Matrices, TransposedMatrices } kind = Kind::Vector;
  /// The register digits of one instruction.
  Digits moved;
  /// The element whose address each thread gives, with one instruction for each "register".
  Layout addresses;
  /// The consecutive bytes at each address.
  int64_t bytes = 0;

  /// The order in which all instructions together give or take the registers.
  Digits registers() const { return moved + addresses.registers; }
};

struct SharedLayout {
  /// The digits of an element's position, before the swizzle. Digits of the tile that are not here
  /// do not move an element.
  Digits order;
  int64_t elementBytes = 0;
  Swizzle swizzle;

  int64_t bytes() const { return countOf(order) * elementBytes; }
  /// The byte offset of the element that has just these digits.
  int64_t offsetOf(const Digits &digits) const;
  /// The widest plain accesses for `layout`, of at most `maxWidth` elements.
  SharedAccess vectorAccess(const Layout &layout, int64_t maxWidth = kWidestAccess) const;
  BankPattern patternOf(const SharedAccess &access) const;
  /// Chooses the swizzle.
  void avoidConflicts(const SharedAccess &write, const SharedAccess &read, LaneGroup readers);
};

/// How a tile gets from one layout to another through shared memory. A large tile goes in rounds.
struct Exchange {
  SharedLayout shared;
  Digits rounds; // register digits of both layouts
  SharedAccess write;
  SharedAccess read;

  /// Takes no more than `preferredBytes`, if the two layouts have enough register digits in common.
  static Exchange plan(const Layout &from, const Layout &to, int64_t elementBytes,
                       int64_t preferredBytes, LaneGroup readers = kEightNeighbours);
};

} // namespace tw::simt
