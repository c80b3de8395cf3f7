#include "frontend/toy/Parser.h"

#include "support/Limits.h"

#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/Support/SaveAndRestore.h"

#include <fmt/ranges.h>

#include <charconv>

namespace tw::toy {
namespace {

using Kind = Token::Kind;

/// From the loosest to the tightest.
constexpr std::array<std::string_view, 3> kOperatorsByPrecedence{"+-", "*", "."};

std::string describeShape(const std::vector<int64_t> &shape) {
  return shape.empty() ? "is a number" : fmt::format("has the shape ({})", fmt::join(shape, ", "));
}

class Parser {
public:
  Parser(std::string_view text, const std::string &fileName)
      : lexer(text), token(lexer.next()), file{fileName} {}

  Result<ast::File> run() && {
    while (token.kind != Kind::End) {
      if (token.is("def")) {
        TW_TRY(file.definitions.emplace_back(), parseFunction());
      } else if (token.is("struct")) {
        TW_TRY(file.definitions.emplace_back(), parseStruct());
      } else {
        return expected("'def' or 'struct'");
      }
    }
    return std::move(file);
  }

private:
  Token advance() { return std::exchange(token, lexer.next()); }
  Token peek() const { return Lexer(lexer).next(); }

  bool accept(std::string_view spelling) {
    const bool found = token.is(spelling);
    if (found)
      advance();
    return found;
  }

  template <typename... Args>
  Failure error(Position position, fmt::format_string<Args...> format, Args &&...args) const {
    return fail(ErrorKind::Input, format, std::forward<Args>(args)...).at(file.locate(position));
  }

  Failure expected(std::string_view what) const {
    if (token.kind == Kind::End)
      return error(token.position, "expected {}, but the file ends here", what);
    if (token.kind == Kind::Invalid)
      return error(token.position, "expected {}, but found {:?}, which Toy does not use", what,
                   token.text);
    return error(token.position, "expected {}, but found '{}'", what, token.text);
  }

  Status checkRank(Position position, const std::vector<int64_t> &shape) const {
    if (shape.size() > kMaxRank)
      return error(position, "a tensor may have up to {} dimensions", kMaxRank);
    return {};
  }

  Status expect(std::string_view spelling) {
    return accept(spelling) ? Status() : expected(fmt::format("'{}'", spelling));
  }

  Result<std::string> parseName(std::string_view what) {
    if (token.kind != Kind::Name)
      return expected(what);
    return std::string(advance().text);
  }

  /// Items with commas between them, after an opening bracket and up to `closer`.
  Status parseList(std::string_view closer, llvm::function_ref<Status()> parseItem) {
    const llvm::SaveAndRestore deeper(depth, depth + 1);
    if (depth > kMaxNesting)
      return error(token.position, "brackets nest more than {} deep", kMaxNesting);
    if (accept(closer))
      return {};
    do
      TW_CHECK(parseItem());
    while (accept(","));
    return accept(closer) ? Status() : expected(fmt::format("',' or '{}'", closer));
  }

  Result<ast::Struct> parseStruct() {
    ast::Struct type{advance().position};
    TW_TRY(type.name, parseName("the struct's name"));
    TW_CHECK(expect("{"));
    while (!accept("}")) {
      TW_TRY(type.fields.emplace_back(), parseTypeAndName());
      if (token.is("<") || token.is("="))
        return error(token.position, "a field has neither a shape nor a value");
      TW_CHECK(expect(";"));
    }
    return type;
  }

  Result<ast::Function> parseFunction() {
    ast::Function function{advance().position};
    TW_TRY(function.name, parseName("the function's name"));
    TW_CHECK(expect("("));
    TW_CHECK(parseList(")", [&]() -> Status {
      ast::Declaration &parameter = function.parameters.emplace_back();
      parameter.position = token.position;
      TW_TRY(parameter.name, parseName("a parameter"));
      if (token.kind == Kind::Name)
        parameter.structName = std::exchange(parameter.name, advance().text);
      return {};
    }));
    TW_CHECK(expect("{"));
    while (!accept("}")) {
      if (!token.is(";")) {
        TW_TRY(function.body.emplace_back(), parseStatement());
      }
      TW_CHECK(expect(";"));
    }
    return function;
  }

  Result<ast::Declaration> parseTypeAndName() {
    ast::Declaration declaration{token.position};
    if (!accept("var")) {
      TW_TRY(declaration.structName, parseName("'var', a struct's name or '}'"));
    }
    TW_TRY(declaration.name, parseName("a name"));
    return declaration;
  }

  Result<ast::Statement> parseStatement() {
    if (token.is("return")) {
      ast::Return end{advance().position};
      if (!token.is(";")) {
        TW_TRY(end.value, parseExpr());
      }
      return end;
    }
    if (token.kind == Kind::Name && peek().is("("))
      return parsePrimary();
    if (token.kind == Kind::Name && peek().is("="))
      return error(token.position, "a variable gets its value once, where it is declared")
          .note("write 'var {} = ...' to declare one", token.text);
    if (token.is("var") || (token.kind == Kind::Name && peek().kind == Kind::Name))
      return parseDeclaration();
    return expected("a declaration, a call, 'return' or '}'");
  }

  Result<ast::Declaration> parseDeclaration() {
    TW_TRY(ast::Declaration variable, parseTypeAndName());
    if (variable.structName.empty() && accept("<")) {
      if (token.is(">"))
        return expected("a size");
      variable.shape.emplace();
      TW_CHECK(parseList(">", [&]() -> Status {
        TW_TRY(variable.shape->emplace_back(), parseNumber<int64_t>("a size"));
        return checkRank(variable.position, *variable.shape);
      }));
    }
    TW_CHECK(expect("="));
    TW_TRY(variable.value, parseExpr());
    return variable;
  }

  template <typename Number>
  Result<Number> parseNumber(std::string_view what) {
    if (token.kind != Kind::Number)
      return token.is("-") ? expected(what).note("Toy has no negative numbers") : expected(what);
    const std::string_view text = token.text;
    Number number = 0;
    const auto [end, problem] = std::from_chars(text.begin(), text.end(), number);
    if (end != text.end() || text.find_first_of("eE") != text.npos)
      return expected(what).note(
          "sizes are digits; other numbers may have a point, but no exponent");
    if (problem != std::errc())
      return error(token.position, "this number is out of range");
    advance();
    return number;
  }

  Result<ast::Expr> parseExpr(size_t precedence = 0) {
    if (precedence == kOperatorsByPrecedence.size())
      return parsePrimary();
    ast::Chain chain;
    const Position start = token.position;
    while (true) {
      TW_TRY(chain.operands.emplace_back(), parseExpr(precedence + 1));
      if (token.kind != Kind::Punctuation ||
          kOperatorsByPrecedence[precedence].find(token.text) == std::string_view::npos)
        break;
      const Token op = advance();
      chain.operators.push_back({op.text.front(), op.position, token.position});
    }
    if (chain.operators.empty())
      return std::move(chain.operands.front());
    return ast::Expr{start, std::move(chain)};
  }

  Result<std::vector<ast::Expr>> parseExprs(std::string_view closer) {
    std::vector<ast::Expr> items;
    TW_CHECK(parseList(closer, [&]() -> Status {
      TW_TRY(items.emplace_back(), closer == "}" ? parseLiteral() : parseExpr());
      return {};
    }));
    return items;
  }

  Result<ast::Expr> parsePrimary() {
    const Position start = token.position;
    if (accept("(")) {
      TW_TRY(std::vector<ast::Expr> inner, parseExprs(")"));
      if (inner.size() != 1)
        return error(start, "parentheses hold one expression");
      return std::move(inner.front());
    }
    if (token.kind != Kind::Name)
      return parseLiteral();
    std::string name(advance().text);
    if (!accept("("))
      return ast::Expr{start, ast::Variable{std::move(name)}};
    TW_TRY(std::vector<ast::Expr> arguments, parseExprs(")"));
    return ast::Expr{start, ast::Call{std::move(name), std::move(arguments)}};
  }

  Result<ast::Expr> parseLiteral() {
    const Position start = token.position;
    if (accept("{")) {
      TW_TRY(std::vector<ast::Expr> fields, parseExprs("}"));
      if (fields.empty())
        return error(start, "a struct literal cannot be empty");
      return ast::Expr{start, ast::Record{std::move(fields)}};
    }
    ast::Tensor tensor;
    TW_TRY(tensor.shape, parseTensor(tensor.elements));
    return ast::Expr{start, std::move(tensor)};
  }

  /// Appends its numbers to `elements`, and gives its shape.
  Result<std::vector<int64_t>> parseTensor(std::vector<double> &elements) {
    const Position start = token.position;
    std::vector<int64_t> shape;
    if (!accept("[")) {
      TW_TRY(elements.emplace_back(), parseNumber<double>("a value"));
      return shape;
    }
    int64_t count = 0;
    TW_CHECK(parseList("]", [&]() -> Status {
      const Position position = token.position;
      TW_TRY(std::vector<int64_t> item, parseTensor(elements));
      if (count++ > 0 && item != shape)
        return error(position, "the literal is ragged: this item {}, but the one before it {}",
                     describeShape(item), describeShape(shape));
      shape = std::move(item);
      return {};
    }));
    if (count == 0)
      return error(start, "a tensor literal cannot be empty");
    shape.insert(shape.begin(), count);
    TW_CHECK(checkRank(start, shape));
    return shape;
  }

  Lexer lexer;
  Token token;
  ast::File file;
  int depth = 0;
};

} // namespace

Result<ast::File> parse(std::string_view text, const std::string &fileName) {
  return Parser(text, fileName).run();
}

} // namespace tw::toy
