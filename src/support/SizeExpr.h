// Sizes, strides and offsets that may depend on symbols, which get their values at each call.
//
// An expression is kept as a polynomial in normal form, so that equal sizes compare equal however
// they were computed: (s0 + 1) * 4 == 4 * s0 + 4. A floor division, minimum or maximum that does
// not simplify becomes one opaque factor. Arithmetic saturates rather than wraps, so a size that
// is too large stays too large.
#pragma once

#include "support/Error.h"

#include <compare>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace tw {

constexpr int64_t ceilDiv(int64_t value, int64_t divisor) {
  return (value + divisor - 1) / divisor;
}
constexpr int64_t roundUp(int64_t value, int64_t step) { return ceilDiv(value, step) * step; }

class SizeExpr {
public:
  struct Factor {
    enum class Kind : uint8_t { Symbol, FloorDiv, Min, Max } kind = Kind::Symbol;
    int symbol = 0;
    std::vector<SizeExpr> operands; // two, unless this is a symbol
    std::strong_ordering operator<=>(const Factor &) const;
    bool operator==(const Factor &) const = default;
  };
  struct Term {
    std::vector<Factor> factors; // sorted, never empty
    int64_t coefficient = 1;
    std::strong_ordering operator<=>(const Term &) const = default;
  };

  SizeExpr(int64_t value = 0) : offset(value) {}
  explicit SizeExpr(Factor factor) : terms{{.factors = {std::move(factor)}}} {}
  /// The symbol at `index` of the function's signature. It prints as s0, s1, ...
  static SizeExpr symbol(int index);
  /// Reads what str() writes when it is given no names.
  static Result<SizeExpr> parse(std::string_view text);

  friend SizeExpr operator+(const SizeExpr &, const SizeExpr &);
  friend SizeExpr operator-(const SizeExpr &a, const SizeExpr &b) { return a + b * -1; }
  friend SizeExpr operator*(const SizeExpr &, const SizeExpr &);
  /// A division by zero gives 0.
  friend SizeExpr floorDiv(const SizeExpr &, const SizeExpr &);
  friend SizeExpr min(const SizeExpr &, const SizeExpr &);
  friend SizeExpr max(const SizeExpr &, const SizeExpr &);
  std::strong_ordering operator<=>(const SizeExpr &) const;
  bool operator==(const SizeExpr &) const = default;

  std::optional<int64_t> constant() const {
    return terms.empty() ? std::optional(offset) : std::nullopt;
  }
  /// The index of the symbol, if the expression is just that symbol.
  std::optional<int> asSymbol() const;
  /// The symbols that it mentions, in ascending order.
  std::vector<int> symbols() const;
  /// A number that divides every value of the expression; 0 for the constant 0.
  int64_t divisor() const;
  /// The quotient, if `other` divides it for all values of the symbols.
  std::optional<SizeExpr> divideExactly(const SizeExpr &other) const;

  int64_t evaluate(std::span<const int64_t> symbolValues) const {
    return terms.empty() ? offset : evaluateTerms(symbolValues);
  }
  SizeExpr substitute(std::span<const SizeExpr> symbolValues) const;
  std::string str(std::span<const std::string> symbolNames = {}) const;

  /// The expression is constantTerm() plus the sum of symbolicTerms().
  int64_t constantTerm() const { return offset; }
  const std::vector<Term> &symbolicTerms() const { return terms; }

private:
  static SizeExpr opaque(Factor::Kind kind, const SizeExpr &a, const SizeExpr &b);
  int64_t evaluateTerms(std::span<const int64_t> symbolValues) const;

  int64_t offset = 0;
  std::vector<Term> terms; // sorted by their factors
};

SizeExpr floorDiv(const SizeExpr &, const SizeExpr &);
SizeExpr min(const SizeExpr &, const SizeExpr &);
SizeExpr max(const SizeExpr &, const SizeExpr &);
inline SizeExpr ceilDiv(const SizeExpr &value, const SizeExpr &divisor) {
  return floorDiv(value + divisor - 1, divisor);
}

using Shape = std::vector<SizeExpr>;

SizeExpr elementCount(std::span<const SizeExpr> shape);
Shape rowMajorStrides(std::span<const SizeExpr> shape);
/// As "(batch, 768)".
std::string formatShape(std::span<const SizeExpr> shape,
                        std::span<const std::string> symbolNames = {});

/// A condition on the symbols, checked at each call.
struct Guard {
  enum class Kind : uint8_t { Equal, AtMost, MultipleOf } kind = Kind::Equal;
  SizeExpr left;
  SizeExpr right;

  bool holds(std::span<const int64_t> symbolValues) const;
  std::string str(std::span<const std::string> symbolNames = {}) const;
  bool operator==(const Guard &) const = default;
};

} // namespace tw
