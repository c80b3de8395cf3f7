#include "reference/Reference.h"

#include "reference/Arrays.h"
#include "reference/Evaluator.h"
#include "reference/Expectation.h"
#include "reference/Sampling.h"
#include "support/ArrayWalk.h"

#include <cstring>

namespace tw::reference {
namespace {

/// How one element compares with the reference.
struct Finding {
  bool passed = true;
  double error = 0;
  double tolerance = 0;

  bool isWorseThan(const Finding &other) const {
    return passed == other.passed ? error > other.error : !passed;
  }
};

Finding compareReals(double actual, const Real &expected) {
  const bool passed = std::isnan(actual) ? expected.maybeNaN : expected.contains(actual);
  if (!std::isfinite(actual) || !std::isfinite(expected.value))
    return {passed, passed ? 0 : kInfinity, 0};
  const double end = actual < expected.value ? expected.low : expected.high;
  return {passed, std::abs(actual - expected.value), std::abs(end - expected.value)};
}

__int128 numberOf(int64_t bits, ElementType type) {
  if (type == ElementType::Bool)
    return -bits;
  return WideInteger::of(Integer::exactly(bits), 8 * bytesOf(type), isUnsigned(type)).value;
}

Finding compareIntegers(int64_t actual, const Integer &expected, ElementType type) {
  const auto distance = [&](int64_t x) {
    return std::abs(static_cast<double>(numberOf(x, type) - numberOf(expected.value, type)));
  };
  return {expected.low <= actual && actual <= expected.high, distance(actual),
          distance(actual < expected.value ? expected.low : expected.high)};
}

/// Poison is no valid float or bool, but it is a valid integer, and one of e4m3's two NaNs.
bool isSurelyUnwritten(const std::byte *element, ElementType type) {
  return (isFloat(type) || type == ElementType::Bool) && type != ElementType::F8E4M3 &&
         isPoison(element, type);
}

Finding compare(const std::byte *element, ElementType type, const Cell &expected) {
  if (isSurelyUnwritten(element, type))
    return {false, kInfinity, 0};
  const Cell actual = load(element, type);
  return isFloat(type) ? compareReals(actual.real.value, expected.real.in(formatOf(type)))
                       : compareIntegers(actual.integer.value, expected.integer, type);
}

std::string format(const Cell &cell, ElementType type) {
  if (!isFloat(type))
    return fmt::format("{}", numberOf(cell.integer.value, type));
  return fmt::format("{:.{}g}", cell.real.value, type == ElementType::F64 ? 17 : 9);
}

void addElement(int64_t flat, const ArrayView &array, Grid &part) {
  for (size_t dim = part.size(); dim-- > 0; flat /= array.shape[dim])
    part[dim].merge({array.shape[dim], {flat % array.shape[dim]}});
}

/// Adds to `part` an element of the longest run of poison in `array`. Comparing it then tells a
/// result that was never written from an integer that just looks so.
void addSuspect(const ArrayView &array, Grid &part) {
  if (const std::optional<int64_t> suspect = middleOfLongestPoison(array))
    addElement(*suspect, array, part);
}

double numberAt(const std::byte *element, ElementType type) {
  const Cell cell = load(element, type);
  return isFloat(type) ? cell.real.value : static_cast<double>(cell.integer.value);
}

/// The elements that are farthest from those of `peer`, in absolute and in relative terms. It has
/// none if all are equal.
Grid farthestFrom(const ArrayView &peer, const ArrayView &array) {
  const auto apart = reinterpret_cast<intptr_t>(peer.data) - reinterpret_cast<intptr_t>(array.data);
  const int bytes = bytesOf(array.type);
  std::array<std::pair<double, int64_t>, 2> farthest{{{-1, 0}, {-1, 0}}};
  int64_t flat = -1;
  forEachElement(array, [&](const std::byte *element) {
    ++flat;
    if (std::memcmp(element, element + apart, bytes) == 0)
      return;
    const double ours = numberAt(element, array.type);
    const double theirs = numberAt(element + apart, array.type);
    const bool isFinite = std::isfinite(ours - theirs);
    if (ours == theirs && isFloat(array.type)) // zeros of two signs
      return;
    if (std::isnan(ours) && std::isnan(theirs) && !isPoison(element, array.type))
      return;
    const double distance = isFinite ? std::abs(ours - theirs) : kInfinity;
    farthest[0] = std::max(farthest[0], {distance, flat});
    farthest[1] = std::max(farthest[1], {isFinite ? distance / std::abs(theirs) : kInfinity, flat});
  });
  Grid part;
  if (farthest[0].first < 0)
    return part;
  for (const int64_t extent : array.shape)
    part.push_back({extent, {}});
  for (const auto &[distance, place] : farthest)
    addElement(place, array, part);
  return part;
}

class Judge {
public:
  void add(int result, const ArrayView &array, const Grid &part, std::span<const Cell> cells) {
    verdict.total += static_cast<int64_t>(pointCount(wholeGrid(array.shape)));
    const std::vector<int64_t> counts = countsOf(part);
    std::vector<int64_t> position(part.size());
    std::vector<int64_t> index(part.size());
    for (const Cell &expected : cells) {
      const auto *element = static_cast<const std::byte *>(array.data);
      for (size_t dim = 0; dim < part.size(); ++dim) {
        index[dim] = part[dim][position[dim]];
        element += index[dim] * array.strides[dim] * bytesOf(array.type);
      }
      const Finding finding = compare(element, array.type, expected);
      if (verdict.compared++ == 0 || finding.isWorseThan(worst)) {
        worst = finding;
        verdict.result = result;
        verdict.index = index;
        culprit = {element, array.type, expected};
      }
      verdict.mismatches += finding.passed ? 0 : 1;
      unbounded += std::isinf(finding.tolerance) ? 1 : 0;
      nextIndex(position, counts);
    }
  }

  Verdict finish() && {
    verdict.passed = worst.passed;
    verdict.worstError = worst.error;
    verdict.tolerance = worst.tolerance;
    verdict.message = describe();
    return std::move(verdict);
  }

private:
  std::string describe() const {
    if (verdict.total == 0)
      return "the results have no elements";
    const std::string place =
        fmt::format("[{}] of result {}", fmt::join(verdict.index, ", "), verdict.result);
    const std::string scope =
        verdict.compared == verdict.total
            ? fmt::format("{} elements", verdict.total)
            : fmt::format("{} elements sampled from {}", verdict.compared, verdict.total);
    if (worst.passed && unbounded > 0)
      return fmt::format("none of the {} is ruled out, but for {} the program is too deep or too "
                         "sensitive to bound the error; the worst is {:.3g}, at {}",
                         scope, unbounded, worst.error, place);
    if (worst.passed)
      return fmt::format(
          "all {} match the reference; the worst error is {:.3g}, at {}, where {:.3g} "
          "is allowed",
          scope, worst.error, place, worst.tolerance);
    const std::string expected = format(culprit.expected, culprit.type);
    const std::string fault =
        isPoison(culprit.element, culprit.type)
            ? fmt::format("was never written, and should be {}", expected)
            : fmt::format("is {}, and should be {}: the error is {:.3g}, where {:.3g} is allowed",
                          format(load(culprit.element, culprit.type), culprit.type), expected,
                          worst.error, worst.tolerance);
    return fmt::format("{} of {} differ from the reference; {} {}", verdict.mismatches, scope,
                       place, fault);
  }

  Verdict verdict;
  Finding worst;
  int64_t unbounded = 0; // elements that could not have failed
  struct {
    const std::byte *element;
    ElementType type;
    Cell expected;
  } culprit{};
};

} // namespace

Result<Verdict> check(const graph::Program &program, std::span<const ArrayView> arguments,
                      std::span<const ArrayView> results, const CheckOptions &options) {
  TW_TRY(const Evaluator evaluator, Evaluator::bind(program, arguments, results));
  std::vector<Grid> parts =
      chooseSamples(evaluator, results, static_cast<double>(options.workLimit));
  for (auto [array, part] : llvm::zip_equal(results, parts))
    addSuspect(array, part);
  TW_TRY(const auto cells, evaluator.evaluate(parts, options));

  Judge judge;
  for (size_t result = 0; result < results.size(); ++result)
    judge.add(static_cast<int>(result), results[result], parts[result], cells[result]);
  return std::move(judge).finish();
}

struct Expectation::Sample {
  Evaluator evaluator;
  CheckOptions options;
  Grid part;
  std::vector<Cell> cells;
};

Result<Expectation> Expectation::of(const graph::Program &program,
                                    std::span<const ArrayView> arguments, const ArrayView &result,
                                    const CheckOptions &options) {
  TW_TRY(Evaluator evaluator, Evaluator::bind(program, arguments, {&result, 1}));
  std::vector<Grid> parts =
      chooseSamples(evaluator, {&result, 1}, static_cast<double>(options.workLimit));
  TW_TRY(auto cells, evaluator.evaluate(parts, options));
  Expectation expectation;
  expectation.sample = std::make_shared<Sample>(
      Sample{std::move(evaluator), options, std::move(parts.front()), std::move(cells.front())});
  return expectation;
}

Result<Verdict> Expectation::check(const ArrayView &result, const ArrayView &peer) const {
  Judge judge;
  judge.add(0, result, sample->part, sample->cells);
  Verdict verdict = std::move(judge).finish();
  if (!verdict.passed || verdict.compared == verdict.total)
    return verdict;
  const Grid suspects = farthestFrom(peer, result);
  if (suspects.empty())
    return verdict;
  TW_TRY(const auto cells, sample->evaluator.evaluate({&suspects, 1}, sample->options));
  Judge second;
  second.add(0, result, suspects, cells.front());
  return std::move(second).finish();
}

Status evaluate(const graph::Program &program, std::span<const ArrayView> arguments,
                std::span<const ArrayView> results) {
  TW_TRY(const Evaluator evaluator, Evaluator::bind(program, arguments, results));
  std::vector<Grid> parts;
  for (const ArrayView &array : results)
    parts.push_back(wholeGrid(array.shape));
  TW_TRY(const auto cells, evaluator.evaluate(parts, {}));
  for (size_t result = 0; result < results.size(); ++result) {
    const Cell *next = cells[result].data();
    forEachElement(results[result],
                   [&](std::byte *element) { store(*next++, element, results[result].type); });
  }
  return {};
}

} // namespace tw::reference
