// Reads einsum's equation. A letter's label is its character code; an ellipsis takes those after.
#include "graph/builder/Contraction.h"
#include "graph/builder/Types.h"

#include "llvm/ADT/StringExtras.h"

#include <map>

namespace tw::graph {
namespace {

constexpr int kFirstHidden = 128;

/// One side's letters, such as "b...ij".
struct Word {
  Labels letters;
  std::optional<size_t> ellipsis; // its place among them

  /// Its labels, where the ellipsis stands for the last `count` of `total` hidden dimensions.
  Labels expanded(int count, int total) const {
    Labels labels = letters;
    const auto hidden = llvm::seq(kFirstHidden + total - count, kFirstHidden + total);
    labels.insert(labels.begin() + ellipsis.value_or(0), hidden.begin(), hidden.end());
    return labels;
  }
};

Result<Word> parseWord(llvm::StringRef text) {
  Word word;
  while (!(text = text.ltrim()).empty()) {
    if (!word.ellipsis && text.consume_front("...")) {
      word.ellipsis = word.letters.size();
    } else if (llvm::isAlpha(text.front())) {
      word.letters.push_back(text.front());
      text = text.drop_front();
    } else {
      return fail(ErrorKind::Input, "einsum cannot read '{}' in its equation", text.str())
          .note("an operand has letters and at most one '...', as in '...ij,...jk->...ik'");
    }
  }
  return word;
}

struct Equation {
  std::vector<Factor> factors;
  int hiddenCount = 0;
};

Result<Equation> parseInputs(const Emitter &emitter, llvm::StringRef text, const Values &operands) {
  llvm::SmallVector<llvm::StringRef> parts;
  text.split(parts, ',');
  if (parts.size() != operands.size())
    return fail(ErrorKind::Input, "einsum's equation has {} operand(s), but it got {}",
                parts.size(), operands.size());
  Equation equation;
  std::vector<std::pair<Word, int>> words;
  for (auto [part, operand] : llvm::zip_equal(parts, operands)) {
    TW_TRY(Word word, parseWord(part));
    const auto hidden = static_cast<int>(operand.rank() - std::ssize(word.letters));
    if (hidden < 0 || (hidden > 0 && !word.ellipsis))
      return fail(ErrorKind::Shape, "einsum's '{}' does not fit the shape {}", part.trim().str(),
                  emitter.str(operand.shape()));
    equation.hiddenCount = std::max(equation.hiddenCount, hidden);
    words.emplace_back(std::move(word), hidden);
  }
  for (auto [word, operand] : llvm::zip_equal(words, operands))
    equation.factors.push_back({operand, word.first.expanded(word.second, equation.hiddenCount)});
  return equation;
}

/// Without one, the result has the hidden dimensions and then the letters that appear once.
Result<Labels> parseResult(std::optional<llvm::StringRef> text, const Equation &equation) {
  std::map<int, int> uses;
  for (const Factor &factor : equation.factors)
    for (const int label : factor.labels)
      ++uses[label];
  Word word{.ellipsis = 0};
  if (text) {
    TW_TRY(word, parseWord(*text));
  } else {
    for (auto [label, count] : uses)
      if (count == 1 && label < kFirstHidden)
        word.letters.push_back(label);
  }
  for (const int label : word.letters)
    if (!uses.contains(label) || llvm::count(word.letters, label) > 1)
      return fail(ErrorKind::Input, "einsum's result {} '{:c}'{}",
                  uses.contains(label) ? "repeats" : "has", label,
                  uses.contains(label) ? "" : ", which no operand has");
  if (equation.hiddenCount > 0 && !word.ellipsis)
    return fail(ErrorKind::Input, "einsum's result needs a '...', as its operands have");
  return word.expanded(equation.hiddenCount, equation.hiddenCount);
}

/// Makes the sizes of each label agree. A size of 1 broadcasts against other operands.
Status matchSizes(Emitter &emitter, std::vector<Factor> &factors) {
  const auto require = [&](int label, const SizeExpr &a, const SizeExpr &b) -> Status {
    if (!emitter.symbols.equate(std::array{SizePair(a, b)}))
      return {};
    return fail(ErrorKind::Shape, "einsum's '{}' has both the sizes {} and {}",
                label < kFirstHidden ? std::string(1, static_cast<char>(label)) : "...",
                emitter.str(a), emitter.str(b));
  };
  std::map<int, SizeExpr> sizes;
  for (const Factor &factor : factors) {
    std::map<int, SizeExpr> own;
    for (auto [label, size] : llvm::zip_equal(factor.labels, factor.value.shape())) {
      TW_CHECK(require(label, own.try_emplace(label, size).first->second, size));
      if (size != 1)
        TW_CHECK(require(label, sizes.try_emplace(label, size).first->second, size));
    }
  }
  for (Factor &factor : factors)
    for (auto [label, size] : llvm::zip_equal(factor.labels, factor.value.shape()))
      if (size == 1 && sizes.contains(label))
        label = Operand::kBroadcast;
  return {};
}

} // namespace

Result<Value> Builder::einsum(std::string_view text, const Values &operands) {
  const auto [inputs, output] = llvm::StringRef(text).split("->");
  const auto given = inputs.size() < text.size() ? std::optional(output) : std::nullopt;
  TW_TRY(Equation equation, emitter->located(parseInputs(*emitter, inputs, operands)));
  TW_TRY(const Labels result, emitter->located(parseResult(given, equation)));
  TW_CHECK(emitter->located(matchSizes(*emitter, equation.factors)));
  TW_TRY(const ElementType type, emitter->located(commonType(operands)));
  for (const Value operand : operands)
    TW_CHECK(emitter->checkFits(operand, type));
  return contract(*this, *emitter, std::move(equation.factors), result, type);
}

} // namespace tw::graph
