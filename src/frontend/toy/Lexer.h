#pragma once

#include "support/Error.h"

#include <string_view>

namespace tw::toy {

/// Both count from 1.
struct Position {
  int line = 1;
  int column = 1;
};

struct Token {
  enum class Kind : uint8_t { End, Name, Keyword, Number, Punctuation, Invalid };

  Kind kind = Kind::End;
  std::string_view text;
  Position position;

  /// Whether it is this keyword or punctuation.
  bool is(std::string_view spelling) const { return text == spelling; }
};

class Lexer {
public:
  explicit Lexer(std::string_view text) : rest(text) {}

  /// A number takes in all the letters, digits and dots that touch it; the parser judges them.
  Token next();

private:
  void skipSpaceAndComments();
  Token take(Token::Kind kind, size_t length);

  std::string_view rest;
  Position position;
};

} // namespace tw::toy
