// The declaration of a variable or a parameter:
//
//   .global .align 4 .b8      table[8] = {0, 0, 128, 63}
//   parseDeclarationType      parseDeclarator
#pragma once

#include "sim/ptx/FunctionBuilder.h"

namespace tw::sim {

struct Declaration {
  Space space = Space::Global;
  Type type = Type::B8;
  uint64_t alignment = 1;
  uint64_t size = 0;
  Token name;
  std::vector<std::byte> initializer;

  /// Writes the initializer, and zeros after it.
  void initialize(std::span<std::byte> storage) const;
};

Type parseTypeDirective(Lexer &lexer);
Declaration parseDeclarationType(Lexer &lexer);
/// An initializer may take the address of one of `symbols`.
Declaration parseDeclarator(Lexer &lexer, Declaration declaration, const SymbolTable &symbols);

} // namespace tw::sim
