#include "frontend/toy/Ast.h"

#include "llvm/ADT/STLExtras.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <span>

namespace tw::toy::ast {
namespace {

/// Deeper lines are not indented further, so that a long sum's dump does not grow as its square.
constexpr size_t kMaxIndent = 100;

std::string formatElements(std::span<const int64_t> shape, std::span<const double> elements) {
  if (shape.empty())
    return fmt::format("{:e}", elements.front());
  std::vector<std::string> rows;
  const size_t rowSize = elements.size() / shape.front();
  for (size_t start = 0; start < elements.size(); start += rowSize)
    rows.push_back(formatElements(shape.subspan(1), elements.subspan(start, rowSize)));
  return fmt::format("<{}>[ {}]", fmt::join(shape, ", "), fmt::join(rows, ", "));
}

class Dumper {
public:
  explicit Dumper(const File &file) : file(file) {}

  std::string run() && {
    line(1, "Module:");
    for (const auto &definition : file.definitions)
      std::visit([&](const auto &node) { dump(node, 2); }, definition);
    return std::move(text);
  }

private:
  template <typename... Args>
  void line(size_t depth, fmt::format_string<Args...> format, Args &&...args) {
    text.append(2 * std::min(depth, kMaxIndent), ' ');
    text += fmt::format(format, std::forward<Args>(args)...) + "\n";
  }

  std::string at(Position position) const {
    return fmt::format("@{}:{}:{}", file.name, position.line, position.column);
  }

  void dump(const Struct &type, size_t depth) {
    line(depth, "Struct: {} {}", type.name, at(type.position));
    line(depth + 1, "Variables: [");
    for (const Declaration &field : type.fields)
      dump(field, depth + 2);
    line(depth + 1, "]");
  }

  void dump(const Function &function, size_t depth) {
    std::vector<std::string_view> names;
    names.reserve(function.parameters.size());
    for (const Declaration &parameter : function.parameters)
      names.push_back(parameter.name);
    line(depth, "Function ");
    line(depth + 1, "Proto '{}' {}", function.name, at(function.position));
    line(depth + 1, "Params: [{}]", fmt::join(names, ", "));
    line(depth + 1, "Block {{");
    for (const Statement &statement : function.body)
      std::visit([&](const auto &node) { dump(node, depth + 2); }, statement);
    line(depth + 1, "}} // Block");
  }

  void dump(const Declaration &variable, size_t depth) {
    line(depth, "VarDecl {}<{}{}> {}", variable.name, variable.structName,
         fmt::join(variable.shape.value_or(std::vector<int64_t>()), ", "), at(variable.position));
    if (variable.value)
      dump(*variable.value, depth + 1);
  }

  void dump(const Return &end, size_t depth) {
    line(depth, "Return");
    if (end.value)
      dump(*end.value, depth + 1);
    else
      line(depth + 1, "(void)");
  }

  void dump(const Expr &expr, size_t depth) {
    std::visit([&](const auto &node) { dump(node, at(expr.position), depth); }, expr.node);
  }

  void dump(const Tensor &tensor, const std::string &place, size_t depth) {
    line(depth, "{}{} {}",
         tensor.shape.empty() ? "" : "Literal: ", formatElements(tensor.shape, tensor.elements),
         place);
  }

  void dump(const Record &record, const std::string &place, size_t depth) {
    line(depth, "Struct Literal: ");
    text.pop_back(); // The first field shares this line.
    for (const Expr &field : record.fields)
      dump(field, depth + 1);
    line(depth, " {}", place);
  }

  void dump(const Variable &variable, const std::string &place, size_t depth) {
    line(depth, "var: {} {}", variable.name, place);
  }

  void dump(const Call &call, const std::string &place, size_t depth) {
    line(depth, "{} [ {}", call.callee == "print" ? "Print" : "Call '" + call.callee + "'", place);
    for (const Expr &argument : call.arguments)
      dump(argument, depth + 1);
    line(depth, "]");
  }

  void dump(const Chain &chain, const std::string &, size_t depth) {
    for (const Operator &op : llvm::reverse(chain.operators))
      line(depth++, "BinOp: {} {}", op.symbol, at(op.nextToken));
    dump(chain.operands.front(), depth);
    for (const Expr &operand : std::span(chain.operands).subspan(1))
      dump(operand, depth--);
  }

  const File &file;
  std::string text;
};

} // namespace

std::string dump(const File &file) { return Dumper(file).run(); }

} // namespace tw::toy::ast
