// Size expressions, targets, and names on their way to a terminal.
#include "Fuzzer.h"
#include "support/SizeExpr.h"
#include "support/Text.h"
#include "target/Target.h"

#include "llvm/Support/JSON.h"

void tw::fuzz(std::string_view input) {
  expect(llvm::json::isUTF8(printable(input)), "printable text is UTF-8");
  if (const Result<Target> target = Target::parse(input); isAccepted(target))
    expect(Target::parse(target->str()).value().str() == target->str(), "a target reads back");
  const Result<SizeExpr> size = SizeExpr::parse(input);
  if (!isAccepted(size))
    return;
  const Result<SizeExpr> again = SizeExpr::parse(size->str());
  expect(again.has_value(), "a size can be read back");
  if (const std::vector<int> symbols = size->symbols(); !symbols.empty() && symbols.back() < 10) {
    const std::vector<int64_t> values{3, 0, 7, -5, 1, INT64_MAX, 64, 2, INT64_MIN, 1000};
    size->evaluate(values);
    expect(size->substitute(Shape(values.begin(), values.end())).constant().has_value(),
           "a size of constants is a constant");
  }
}
