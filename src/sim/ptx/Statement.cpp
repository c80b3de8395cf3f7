#include "sim/ptx/Statement.h"

#include <bit>
#include <charconv>

namespace tw::sim {
namespace {

template <typename T, typename... Base>
std::optional<T> readWhole(std::string_view text, Base... base) {
  T value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value, base...);
  if (error != std::errc() || end != text.data() + text.size())
    return std::nullopt;
  return value;
}

std::optional<Literal> readNumber(std::string_view text) {
  const auto read = [](Type type, std::string_view digits, int base) -> std::optional<Literal> {
    if (const auto bits = readWhole<uint64_t>(digits, base))
      return Literal{type, *bits};
    return std::nullopt;
  };
  if (text.ends_with('U'))
    text.remove_suffix(1);
  switch (text.size() > 2 && text[0] == '0' ? text[1] | 0x20 : 0) {
  case 'x':
    return read(Type::B64, text.substr(2), 16);
  case 'b':
    return read(Type::B64, text.substr(2), 2);
  case 'f':
    return read(Type::F32, text.substr(2), 16);
  case 'd':
    return read(Type::F64, text.substr(2), 16);
  default:
    break;
  }
  if (text.find_first_of(".eE") == std::string_view::npos)
    return read(Type::B64, text, text.starts_with('0') ? 8 : 10);
  if (const auto value = readWhole<double>(text))
    return Literal{Type::F64, std::bit_cast<uint64_t>(*value)};
  return std::nullopt;
}

Literal parseTerm(Lexer &lexer) {
  bool isNegative = false;
  while (lexer.at("+") || lexer.at("-"))
    isNegative ^= lexer.take().text == "-";
  const Token token = lexer.expect(Token::Kind::Number, "a number");
  std::optional<Literal> literal = readNumber(token.text);
  if (!literal) {
    lexer.reject(token, "'{}' is not a number of at most 64 bits", token.text);
    return {};
  }
  if (isNegative && isFloat(literal->type))
    literal->bits ^= uint64_t{1} << (bitsOf(literal->type) - 1);
  else if (isNegative)
    literal->bits = -literal->bits;
  return *literal;
}

Operand parseScalar(Lexer &lexer) {
  Operand operand;
  operand.isNegated = lexer.takeIf("!");
  operand.token = lexer.peek();
  if (!operand.hasName()) {
    if (!lexer.at(Token::Kind::Number) && !lexer.at("-"))
      lexer.rejectAsUnexpected("an operand");
    operand.kind = Operand::Kind::Literal;
    operand.literal = parseLiteral(lexer);
    return operand;
  }
  lexer.take();
  if (lexer.at("+") || lexer.at("-"))
    operand.literal = parseLiteral(lexer);
  return operand;
}

Operand parseList(Lexer &lexer, std::string_view closer) {
  Operand list{.kind = Operand::Kind::List, .token = lexer.take()};
  if (!lexer.at(closer)) {
    do
      list.elements.push_back(parseScalar(lexer));
    while (lexer.takeIf(","));
  }
  lexer.expect(closer);
  return list;
}

} // namespace

uint64_t Literal::as(Type wanted) const {
  if (wanted == Type::Pred)
    return bits != 0;
  const bool narrows = type == Type::F64 && bitsOf(wanted) == 32;
  if (type == wanted || (wanted != Type::F32 && wanted != Type::F64 && !narrows))
    return bits;
  const double value = type == Type::F64   ? std::bit_cast<double>(bits)
                       : type == Type::F32 ? std::bit_cast<float>(uint32_t(bits))
                                           : double(int64_t(bits));
  return wanted == Type::F64 ? std::bit_cast<uint64_t>(value)
                             : std::bit_cast<uint32_t>(float(value));
}

Literal parseLiteral(Lexer &lexer) {
  Literal sum = parseTerm(lexer);
  while (!isFloat(sum.type) && (lexer.at("+") || lexer.at("-")))
    sum.bits += parseTerm(lexer).bits;
  return sum;
}

Operand parseOperand(Lexer &lexer) {
  if (lexer.at("{"))
    return parseList(lexer, "}");
  if (lexer.at("("))
    return parseList(lexer, ")");
  if (lexer.takeIf("[")) {
    Operand address = parseScalar(lexer);
    address.kind = Operand::Kind::Address;
    if (lexer.takeIf(",") && lexer.at("{"))
      address.elements = parseList(lexer, "}").elements;
    lexer.expect("]");
    return address;
  }
  Operand first = parseScalar(lexer);
  if (!lexer.takeIf("|"))
    return first;
  return {
      .kind = Operand::Kind::Pair, .token = first.token, .elements = {first, parseScalar(lexer)}};
}

} // namespace tw::sim
