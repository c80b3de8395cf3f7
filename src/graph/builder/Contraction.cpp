#include "graph/builder/Contraction.h"

#include "graph/builder/Term.h"

#include <map>

namespace tw::graph {
namespace {

class Contractor {
public:
  Contractor(Builder &builder, Emitter &emitter, std::vector<Factor> given, const Labels &result,
             ElementType type)
      : builder(builder), emitter(emitter), factors(std::move(given)), result(result), type(type) {
    for (const Factor &factor : factors)
      for (auto [label, size] : llvm::zip_equal(factor.labels, emitter.shapeOf(factor.value)))
        sizes[label] = size;
  }

  Result<Value> run() {
    for (size_t number = 0; factors.size() > 1 && number < factors.size(); ++number) {
      const Labels kept = keptOf(number, number);
      if (kept != labelsOf({&factors[number], 1})) {
        TW_TRY(factors[number], multiply({&factors[number], 1}, kept));
      }
    }
    while (factors.size() > 2) {
      const auto [first, second] = cheapestPair();
      TW_TRY(factors[first], multiplyPair(factors[first], factors[second], keptOf(first, second)));
      factors.erase(factors.begin() + second);
    }
    TW_TRY(const Factor product, factors.size() == 2 ? multiplyPair(factors[0], factors[1], result)
                                                     : multiply(factors, result));
    return product.value;
  }

private:
  /// Each once, in the order in which they appear.
  static Labels labelsOf(std::span<const Factor> some) {
    Labels labels;
    for (const Factor &factor : some)
      for (const int label : factor.labels)
        if (label != Operand::kBroadcast && !llvm::is_contained(labels, label))
          labels.push_back(label);
    return labels;
  }

  /// The labels of two factors that the result or another factor needs.
  Labels keptOf(size_t first, size_t second) const {
    Labels labels = labelsOf(std::array{factors[first], factors[second]});
    std::erase_if(labels, [&](int label) {
      for (auto [number, other] : llvm::enumerate(factors))
        if (number != first && number != second && llvm::is_contained(other.labels, label))
          return false;
      return !llvm::is_contained(result, label);
    });
    return labels;
  }

  double volumeOf(const Labels &labels) const {
    constexpr int64_t kUsualSymbolicSize = 256;
    double volume = 1;
    for (const int label : labels)
      volume *= static_cast<double>(sizes.at(label).constant().value_or(kUsualSymbolicSize));
    return volume;
  }

  /// Outer products come last. Before them comes what shrinks the data most, then what is quickest.
  std::pair<size_t, size_t> cheapestPair() const {
    std::map<std::tuple<bool, double, double>, std::pair<size_t, size_t>> byCost;
    for (size_t second = 1; second < factors.size(); ++second)
      for (size_t first = 0; first < second; ++first) {
        const Labels a = labelsOf({&factors[first], 1});
        const Labels b = labelsOf({&factors[second], 1});
        const Labels both = labelsOf(std::array{factors[first], factors[second]});
        const double growth = volumeOf(keptOf(first, second)) - volumeOf(a) - volumeOf(b);
        byCost.try_emplace({both.size() == a.size() + b.size(), growth, volumeOf(both)}, first,
                           second);
      }
    return byCost.begin()->second;
  }

  /// Where the two have their summed axes in different orders, no walk suits both. So one that is
  /// much smaller is first copied into the other's order.
  Result<Factor> multiplyPair(Factor left, Factor right, const Labels &kept) {
    constexpr double kTimesSmaller = 2;
    const auto volume = [&](const Factor &factor) { return volumeOf(labelsOf({&factor, 1})); };
    const auto isSummed = [&](int label) {
      return !llvm::is_contained(kept, label) && sizes.at(label) != 1;
    };
    const auto summedOf = [&](const Factor &factor) {
      return llvm::filter_to_vector(labelsOf({&factor, 1}), isSummed);
    };
    Factor &smaller = volume(left) < volume(right) ? left : right;
    const Factor &larger = &smaller == &left ? right : left;
    if (kTimesSmaller * volume(smaller) <= volume(larger) &&
        summedOf(smaller) != summedOf(larger)) {
      Labels order = labelsOf({&smaller, 1});
      std::erase_if(order, isSummed);
      llvm::append_range(order, summedOf(larger));
      TW_TRY(smaller, multiply({&smaller, 1}, order));
      TW_TRY(smaller.value, Term(builder, smaller.value).stored());
    }
    return multiply(std::array{left, right}, kept);
  }

  /// One loop nest, on one factor or two.
  Result<Factor> multiply(std::span<const Factor> some, const Labels &kept) {
    Labels loops = kept;
    for (const int label : labelsOf(some))
      if (!llvm::is_contained(kept, label))
        loops.push_back(label);
    std::vector<Operand> operands;
    for (const Factor &factor : some) {
      operands.push_back({factor.value, type, factor.labels});
      for (int &label : operands.back().loops)
        if (label != Operand::kBroadcast)
          label = static_cast<int>(llvm::find(loops, label) - loops.begin());
    }
    Shape shape;
    for (const int label : kept)
      shape.push_back(sizes.at(label));
    TW_CHECK(emitter.checkShape(shape));

    const auto term = [&](std::span<const Expr> e) {
      return some.size() == 1 ? e[0] : e[0] * e[1];
    };
    if (loops == kept)
      return Factor{emitter.map(shape, type, operands, term), kept};
    TW_TRY(const Value zeros, builder.full(shape, builder.literalInteger(0), type));
    return Factor{emitter.reduce(zeros, static_cast<int>(loops.size() - kept.size()), operands,
                                 [&](std::span<const Expr> e) { return e.back() + term(e); }),
                  kept};
  }

  Builder &builder;
  Emitter &emitter;
  std::vector<Factor> factors;
  const Labels &result;
  ElementType type;
  std::map<int, SizeExpr> sizes;
};

} // namespace

Result<Value> contract(Builder &builder, Emitter &emitter, std::vector<Factor> factors,
                       const Labels &result, ElementType type) {
  return Contractor(builder, emitter, std::move(factors), result, type).run();
}

} // namespace tw::graph
