// sum    = ["-"] product { ("+" | "-") product }
// product = factor { "*" factor }
// factor = NUMBER | "s" NUMBER | ("floordiv" | "min" | "max") "(" sum "," sum ")"
#include "support/Limits.h"

#include <charconv>

namespace tw {
namespace {

/// By halves, since each addition copies its operands.
SizeExpr sumOf(std::span<const SizeExpr> parts) {
  const size_t half = parts.size() / 2;
  return half == 0 ? parts.front() : sumOf(parts.first(half)) + sumOf(parts.subspan(half));
}

class Parser {
public:
  explicit Parser(std::string_view text) : text(text), rest(text) {}

  Result<SizeExpr> whole() {
    TW_TRY(SizeExpr result, sum(0));
    if (!rest.empty())
      return expected("the end");
    return result;
  }

private:
  static constexpr int kMaxFactors = 256;
  static constexpr int64_t kMaxSymbol = 1 << 20;

  Failure expected(std::string_view what) const {
    return fail(ErrorKind::Input, "bad size expression '{}': expected {} at character {}", text,
                what, text.size() - rest.size() + 1);
  }

  bool take(std::string_view token) {
    rest.remove_prefix(std::min(rest.find_first_not_of(' '), rest.size()));
    const bool found = rest.starts_with(token);
    rest.remove_prefix(found ? token.size() : 0);
    return found;
  }

  Result<SizeExpr> sum(int depth) {
    std::vector<SizeExpr> terms;
    bool negate = take("-");
    do {
      TW_TRY(terms.emplace_back(), product(negate ? -1 : 1, depth));
      negate = take("-");
    } while (negate || take("+"));
    return sumOf(terms);
  }

  Result<SizeExpr> product(SizeExpr result, int depth) {
    int count = 0;
    do {
      if (++count > kMaxFactors)
        return expected("fewer factors");
      TW_TRY(const SizeExpr next, factor(depth));
      result = result * enclosed(next);
    } while (take("*"));
    return result;
  }

  Result<SizeExpr> factor(int depth) {
    using Function = SizeExpr (*)(const SizeExpr &, const SizeExpr &);
    for (auto [name, function] : std::initializer_list<std::pair<std::string_view, Function>>{
             {"floordiv(", floorDiv}, {"min(", min}, {"max(", max}}) {
      if (!take(name))
        continue;
      if (depth == kMaxNesting)
        return expected("less nesting");
      TW_TRY(const SizeExpr a, sum(depth + 1));
      if (!take(","))
        return expected("','");
      TW_TRY(const SizeExpr b, sum(depth + 1));
      if (!take(")"))
        return expected("')'");
      return function(a, b);
    }
    const bool isSymbol = take("s");
    int64_t number = 0;
    auto [end, status] = std::from_chars(rest.begin(), rest.end(), number);
    if (status != std::errc() || number < 0 || (isSymbol && number >= kMaxSymbol))
      return expected("a number or a symbol");
    rest.remove_prefix(end - rest.begin());
    return isSymbol ? SizeExpr::symbol(static_cast<int>(number)) : SizeExpr(number);
  }

  std::string_view text;
  std::string_view rest;
};

} // namespace

Result<SizeExpr> SizeExpr::parse(std::string_view text) { return Parser(text).whole(); }

} // namespace tw
