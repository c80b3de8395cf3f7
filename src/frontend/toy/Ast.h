// The syntax tree of a Toy file. docs/toy.md has the grammar.
#pragma once

#include "frontend/toy/Lexer.h"

#include <optional>
#include <string>
#include <variant>
#include <vector>

namespace tw::toy::ast {

struct Expr;

/// A number has no dimensions.
struct Tensor {
  std::vector<int64_t> shape;
  std::vector<double> elements; // row-major
};

struct Record {
  std::vector<Expr> fields;
};

struct Variable {
  std::string name;
};

/// Of a function of the file, or of print, transpose or matmul.
struct Call {
  std::string callee;
  std::vector<Expr> arguments;
};

struct Operator {
  char symbol;
  Position position;
  Position nextToken;
};

/// Operands with operators of one precedence between them, applied from the left. As a list,
/// `a + b + c + ...` makes the tree no deeper than its brackets do.
struct Chain {
  std::vector<Expr> operands;
  std::vector<Operator> operators;
};

struct Expr {
  Position position;
  std::variant<Tensor, Record, Variable, Call, Chain> node;
};

/// A variable, a parameter or a field.
struct Declaration {
  Position position;
  std::string name;
  std::string structName; // empty for `var`
  std::optional<std::vector<int64_t>> shape;
  std::optional<Expr> value;
};

struct Return {
  Position position;
  std::optional<Expr> value;
};

/// The expression is a call.
using Statement = std::variant<Declaration, Return, Expr>;

struct Function {
  Position position;
  std::string name;
  std::vector<Declaration> parameters;
  std::vector<Statement> body;
};

struct Struct {
  Position position;
  std::string name;
  std::vector<Declaration> fields;
};

struct File {
  std::string name;
  std::vector<std::variant<Struct, Function>> definitions;

  SourceLocation locate(Position position) const { return {name, position.line, position.column}; }
};

/// In the layout of the Toy tutorial's dump.
std::string dump(const File &file);

} // namespace tw::toy::ast
