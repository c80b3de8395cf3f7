#include "frontend/toy/Lexer.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"

namespace tw::toy {
namespace {

constexpr llvm::StringRef kPunctuation = "(){}[]<>,;=+-*.";

bool isNameLetter(char letter) { return llvm::isAlnum(letter) || letter == '_'; }
bool isNumberLetter(char letter) { return isNameLetter(letter) || letter == '.'; }
bool isBeyondAscii(char letter) { return !llvm::isASCII(letter); }

} // namespace

void Lexer::skipSpaceAndComments() {
  while (!rest.empty()) {
    if (rest.front() == '#') {
      take(Token::Kind::Invalid, std::min(rest.find_first_of("\r\n"), rest.size()));
    } else if (rest.front() == '\n' || rest.front() == '\r') {
      rest.remove_prefix(rest.starts_with("\r\n") ? 2 : 1);
      position = {position.line + 1, 1};
    } else if (llvm::isSpace(rest.front())) {
      take(Token::Kind::Invalid, 1);
    } else {
      return;
    }
  }
}

Token Lexer::take(Token::Kind kind, size_t length) {
  const Token token{kind, rest.substr(0, length), position};
  rest.remove_prefix(length);
  position.column += static_cast<int>(length);
  return token;
}

Token Lexer::next() {
  skipSpaceAndComments();
  const llvm::StringRef text = rest;
  if (text.empty())
    return take(Token::Kind::End, 0);
  if (llvm::isAlpha(text.front())) {
    const llvm::StringRef word = text.take_while(isNameLetter);
    const bool isKeyword = llvm::is_contained({"def", "var", "return", "struct"}, word);
    return take(isKeyword ? Token::Kind::Keyword : Token::Kind::Name, word.size());
  }
  if (llvm::isDigit(text.front()) || (text.size() > 1 && text[0] == '.' && llvm::isDigit(text[1])))
    return take(Token::Kind::Number, text.take_while(isNumberLetter).size());
  if (kPunctuation.contains(text.front()))
    return take(Token::Kind::Punctuation, 1);
  return take(Token::Kind::Invalid, std::max<size_t>(1, text.take_while(isBeyondAscii).size()));
}

} // namespace tw::toy
