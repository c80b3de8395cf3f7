// An instruction as it is written: `@!%p1 ld.global.v2.f32 {%f1, %f2}, [%rd1+8];`
#pragma once

#include "sim/ptx/Lexer.h"
#include "sim/ptx/Types.h"

#include <vector>

namespace tw::sim {

struct Literal {
  /// B64 for an integer, else F32 or F64.
  Type type = Type::B64;
  uint64_t bits = 0;

  /// Its bits where a value of that type is expected.
  uint64_t as(Type wanted) const;
};

struct Operand {
  enum class Kind : uint8_t {
    Name,    // %r1, !%p1, table+4, _
    Literal, // -1, 0f3F800000
    Address, // [%rd1+8], [table], [64], [%rd1, {%r1, %r2}]
    List,    // {%f1, %f2}, (param0, param1)
    Pair,    // %r1|%p1
  };

  Kind kind = Kind::Name;
  /// The name, or else where the operand starts.
  Token token;
  bool isNegated = false;
  /// The value, or the offset from the name.
  Literal literal;
  std::vector<Operand> elements;

  bool hasName() const { return token.kind == Token::Kind::Word; }
};

struct Statement {
  std::optional<Operand> guard;
  Token opcode;
  std::vector<Operand> operands;
  /// From `.pragma "used_bytes_mask 0xfff"`, which marks a load that the compiler has widened.
  std::optional<uint32_t> usedBytes;
};

/// A sum of numbers, such as `-4` or `64 + 16`.
Literal parseLiteral(Lexer &lexer);
Operand parseOperand(Lexer &lexer);

} // namespace tw::sim
