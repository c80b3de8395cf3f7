// Splits PTX into tokens, and keeps the first error that anything finds in them. After an error
// only End follows, so the code that reads tokens needs no check after each one.
#pragma once

#include "support/Error.h"

#include <optional>
#include <string_view>

namespace tw::sim {

struct Token {
  /// A Word keeps its dots ("ld.global.f32", "%tid.x"). A Directive has one, in front (".reg").
  enum class Kind : uint8_t { End, Word, Directive, Number, String, Punctuation };

  Kind kind = Kind::End;
  std::string_view text;
  int line = 0;
};

class Lexer {
public:
  Lexer(std::string_view text, std::string_view fileName);

  const Token &peek() const { return current; }
  bool at(Token::Kind kind) const { return current.kind == kind; }
  bool at(std::string_view spelling) const { return current.text == spelling; }
  Token take();
  bool takeIf(std::string_view spelling);
  void expect(std::string_view spelling);
  Token expect(Token::Kind kind, std::string_view description);
  /// Skips the tokens that are on this line.
  void skipLine(int line);

  template <typename... Args>
  void reject(const Token &token, fmt::format_string<Args...> format, Args &&...args) {
    rejectWith(token, fmt::vformat(format, fmt::make_format_args(args...)));
  }
  void rejectAsUnexpected(std::string_view expected);
  const std::optional<Error> &error() const { return firstError; }

private:
  void rejectWith(const Token &token, std::string message);
  void skipBlanksAndComments();
  size_t endOfWord(size_t position, bool withDots) const;
  size_t endOfNumber() const;
  Token scan();

  std::string_view text;
  std::string_view fileName;
  size_t position = 0;
  int line = 1;
  Token current;
  std::optional<Error> firstError;
};

} // namespace tw::sim
