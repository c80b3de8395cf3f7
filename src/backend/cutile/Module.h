// A CUDA Tile module in memory. writeBytecode() and writeText() both print this one form.
//
// No package has NVIDIA's dialect, so an op is plain data, in the order in which bytecode has it:
//
//   %2 = divi %0, %1 signed : tile<8xi32>
//
//   opcode 21 | the result's type | options: signed, toward zero | operands: 0, 1
//
// The format is specified in github.com/NVIDIA/cuda-tile. Ops.h lists the ops that we use.
#pragma once

#include "mlir/IR/BuiltinAttributeInterfaces.h"

#include <span>
#include <string>
#include <variant>
#include <vector>

namespace tw::cutile {

/// Of the bytecode. It is that of the CUDA release which brought it.
struct Version {
  int major = 13;
  int minor = 1;
  auto operator<=>(const Version &) const = default;
};
inline constexpr Version kOldestVersion{13, 1};
inline constexpr Version kNewestVersion{13, 3};

/// A word of flags or a case of an enum: a byte in bytecode, and in text a word, unless it is the
/// default. Older bytecode lacks some.
struct Option {
  uint8_t code = 0;
  std::string_view word;
  Version since;
};

using Extents = std::vector<int64_t>;
/// A size or a stride of a view that an operand gives.
inline constexpr int64_t kDynamic = INT64_MIN;

/// A scalar is a tile of rank 0. A tensor view is an array in memory, and a partition view is such
/// an array cut into tiles of `shape`.
struct ValueType {
  enum class Kind : uint8_t { Tile, Token, TensorView, PartitionView } kind = Kind::Tile;
  mlir::Type element;
  Extents shape;
  bool holdsPointers = false; // to `element`
  Extents sizes;
  Extents strides;
  std::optional<Option> padding; // what lies beyond `sizes`
};

/// The attributes beside options: a constant's one value, a reduction's dimension and identity, and
/// the facts that `assume` states.
struct Splat {
  mlir::TypedAttr value;
};
struct Dimension {
  int64_t number;
};
struct Permutation {
  Extents dims;
};
struct Identity {
  mlir::TypedAttr value;
};
struct DivisibleBy {
  int64_t divisor;
};
struct Bounded {
  int64_t least;
  int64_t most;
};
using OpAttribute =
    std::variant<Option, Splat, Dimension, Permutation, Identity, DivisibleBy, Bounded>;

struct OpKind {
  std::string_view name;
  uint8_t code;
  /// The text after the name. {0} and {1} are groups of operands; Text.cpp has the other fields.
  std::string_view syntax;
  /// They come before an op's own attributes.
  std::span<const Option> options;
  /// A bit for each group of operands whose length varies.
  unsigned lists = 0;
};

/// A value, as an index into the `types` of its entry.
using Id = size_t;
using Ids = std::vector<Id>;

struct Region;

struct Op {
  OpKind kind;
  Ids results;
  std::vector<OpAttribute> attributes;
  std::vector<Ids> operands; // in groups
  std::vector<Region> regions;
};

struct Region {
  Ids arguments;
  std::vector<Op> ops;
};

/// A wish for the assembler, which holds on the module's chip.
struct Hint {
  std::string_view name;
  int64_t value;
  Version since;
};

/// A kernel.
struct Entry {
  std::string name;
  std::vector<Hint> hints;
  std::vector<ValueType> types;
  Region body;
};

struct TileModule {
  std::string chip; // "sm_90"
  std::vector<Entry> entries;
};

std::string writeBytecode(const TileModule &module, Version version);
/// In the syntax of NVIDIA's dialect.
std::string writeText(const TileModule &module);

} // namespace tw::cutile
