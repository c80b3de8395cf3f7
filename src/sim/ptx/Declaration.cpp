#include "sim/ptx/Declaration.h"

#include "sim/ptx/Statement.h"

#include <algorithm>

namespace tw::sim {
namespace {

constexpr uint64_t kMaxVariableBytes = uint64_t{1} << 36;
constexpr uint64_t kMaxAlignment = 1 << 16;

std::optional<Space> takeSpace(Lexer &lexer) {
  if (!lexer.at(Token::Kind::Directive))
    return std::nullopt;
  const auto *found = std::ranges::find(kSpaceNames, lexer.peek().text.substr(1));
  if (found >= &kSpaceNames[size_t(Space::Generic)])
    return std::nullopt;
  lexer.take();
  return Space(found - kSpaceNames.begin());
}

uint64_t takeAlignment(Lexer &lexer) {
  if (!lexer.takeIf(".align"))
    return 1;
  const Token token = lexer.peek();
  const uint64_t alignment = parseLiteral(lexer).bits;
  if (std::has_single_bit(alignment) && alignment <= kMaxAlignment)
    return alignment;
  lexer.reject(token, "an alignment must be a power of two of at most {}", kMaxAlignment);
  return 1;
}

/// `table`, or `generic(table)+4`.
uint64_t parseAddressValue(Lexer &lexer, const SymbolTable &symbols) {
  const bool isGeneric = lexer.takeIf("generic");
  if (isGeneric)
    lexer.expect("(");
  const Token name = lexer.expect(Token::Kind::Word, "a variable");
  if (isGeneric)
    lexer.expect(")");
  const uint64_t offset = lexer.at("+") ? parseLiteral(lexer).bits : 0;
  const auto found = symbols.find(name.text);
  if (found == symbols.end() || found->second.space == Space::Shared) {
    lexer.reject(name, "'{}' is not a function or a global or constant variable", name.text);
    return 0;
  }
  if (found->second.kind == Symbol::Kind::Function)
    return kFirstFunction + found->second.value;
  return found->second.value + offset + (isGeneric ? genericBase(found->second.space) : 0);
}

std::vector<std::byte> parseInitializer(Lexer &lexer, Type type, const SymbolTable &symbols) {
  std::vector<std::byte> bytes;
  int depth = 0;
  do {
    while (lexer.takeIf("{"))
      ++depth;
    const unsigned __int128 value = lexer.at(Token::Kind::Word) ? parseAddressValue(lexer, symbols)
                                                                : parseLiteral(lexer).as(type);
    const auto *first = reinterpret_cast<const std::byte *>(&value);
    bytes.insert(bytes.end(), first, first + bytesOf(type));
    while (depth > 0 && lexer.takeIf("}"))
      --depth;
  } while (depth > 0 && lexer.takeIf(","));
  if (depth > 0)
    lexer.expect("}");
  return bytes;
}

} // namespace

void Declaration::initialize(std::span<std::byte> storage) const {
  std::fill(std::ranges::copy(initializer, storage.begin()).out, storage.end(), std::byte{0});
}

Type parseTypeDirective(Lexer &lexer) {
  if (lexer.at(Token::Kind::Directive))
    if (const std::optional<Type> type = parseType(lexer.peek().text.substr(1))) {
      lexer.take();
      return *type;
    }
  lexer.rejectAsUnexpected("a type");
  return Type::B8;
}

Declaration parseDeclarationType(Lexer &lexer) {
  const std::optional<Space> space = takeSpace(lexer);
  if (!space)
    lexer.rejectAsUnexpected("a declaration");
  const uint64_t alignment = takeAlignment(lexer);
  const uint64_t count = lexer.takeIf(".v2") ? 2 : lexer.takeIf(".v4") ? 4 : 1;
  const Type type = parseTypeDirective(lexer);
  if (lexer.takeIf(".ptr")) { // a promise about what the parameter points to
    takeSpace(lexer);
    takeAlignment(lexer);
  }
  const uint64_t size = count * bytesOf(type);
  return {space.value_or(Space::Global), type, std::max(alignment, size), size};
}

Declaration parseDeclarator(Lexer &lexer, Declaration declaration, const SymbolTable &symbols) {
  declaration.name = lexer.expect(Token::Kind::Word, "a name");
  const std::string_view name = declaration.name.text;
  bool isUnsized = false;
  while (lexer.takeIf("[")) {
    isUnsized |= lexer.at("]");
    const uint64_t count = lexer.at("]") ? 0 : parseLiteral(lexer).bits;
    if (__builtin_mul_overflow(declaration.size, count, &declaration.size) ||
        declaration.size > kMaxVariableBytes)
      lexer.reject(declaration.name, "'{}' is larger than {} bytes", name, kMaxVariableBytes);
    lexer.expect("]");
  }
  if (lexer.takeIf("="))
    declaration.initializer = parseInitializer(lexer, declaration.type, symbols);
  if (isUnsized)
    declaration.size = declaration.initializer.size();
  if (declaration.initializer.size() > declaration.size)
    lexer.reject(declaration.name, "'{}' has more initial values than elements", name);
  return declaration;
}

} // namespace tw::sim
