// sum    = ["-"] product { ("+" | "-") product }
// product = factor { "*" factor }
// factor = NUMBER | "s" NUMBER | ("floordiv" | "min" | "max") "(" sum "," sum ")"
#include "support/SizeExpr.h"

#include <charconv>

namespace tw {
namespace {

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
  static constexpr int kMaxDepth = 64;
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
    SizeExpr total;
    bool negate = take("-");
    do {
      SizeExpr product = negate ? -1 : 1;
      do {
        TW_TRY(const SizeExpr next, factor(depth));
        product = product * next;
      } while (take("*"));
      total = total + product;
      negate = take("-");
    } while (negate || take("+"));
    return total;
  }

  Result<SizeExpr> factor(int depth) {
    using Function = SizeExpr (*)(const SizeExpr &, const SizeExpr &);
    for (auto [name, function] : std::initializer_list<std::pair<std::string_view, Function>>{
             {"floordiv(", floorDiv}, {"min(", min}, {"max(", max}}) {
      if (!take(name))
        continue;
      if (depth == kMaxDepth)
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
