// What the tables of requirements match. An op, an intrinsic and a line of assembly all come down
// to a dotted name and some words:
//
//   nvvm.redux.sync fmax %x, %mask {abs = true}   "redux.sync",         with fmax, abs
//   redux.sync.max.abs.f32 $0, $1, $2;            "redux.sync.max...",  with max, abs, f32
//
// so the one pattern {"redux", "fmin|fmax|f32"} finds the float form of both.
#pragma once

#include "mlir/IR/Operation.h"

#include <optional>

namespace tw {

struct Pattern {
  /// Beginnings of names, up to a dot or a colon, with | between them.
  std::string_view names;
  /// Conditions that must all hold, with spaces between them: `a|b` for either word, `!a|b` for
  /// none.
  std::string_view with;
};

class Instruction {
public:
  /// Each part of `spelling` is a word. The name is what follows `prefix`.
  explicit Instruction(llvm::StringRef spelling, llvm::StringRef prefix = {});
  /// The name has no dialect. Attributes give words: `bf16` for an enum, a type or a string,
  /// `m16n8k8` for a shape, and its own name for a flag that is set.
  static Instruction of(mlir::Operation *op);

  void add(llvm::StringRef word) { words.push_back(word.str()); }

  /// If it matches, how to speak of it: "nvvm.mma.sync with bf16".
  std::optional<std::string> match(const Pattern &pattern) const;

private:
  std::string spelling;
  size_t nameStart;
  std::vector<std::string> words;
};

} // namespace tw
