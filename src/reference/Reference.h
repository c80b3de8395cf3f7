// The plain evaluator that everything is checked against. This header needs no MLIR.
//
// It evaluates a graph as its front end built it, in f64 and 64-bit integers. Beside each value it
// carries a bound on how far a right implementation may be from it, given the freedoms that
// docs/numerics.md allows. So a caller chooses no tolerance:
//
//   fillRandom(x, /*seed=*/1);
//   poison(y);
//   ... run the compiled code on x, into y ...
//   TW_TRY(Verdict verdict, check(program, {&x, 1}, {&y, 1}));
//   if (!verdict.passed) report(verdict.message);
//
// Arrays are on the host and may have any layout. A scalar argument is an f64 array of rank 0.
// Arguments hold what they held before the call: copy those that the call overwrites.
#pragma once

#include "graph/Program.h"
#include "support/ArrayView.h"

#include <span>
#include <string>
#include <vector>

namespace tw::reference {

struct CheckOptions {
  /// The factors of f32 dots may have been rounded to TF32.
  bool allowTf32 = false;
  /// A user's schedule may have turned a long sum into one running sum, which is less exact.
  bool allowRunningSums = false;
  /// About how many scalar operations to spend. The results of a larger program are sampled.
  int64_t workLimit = int64_t{1} << 28;
};

struct Verdict {
  bool passed = true;
  /// Of the element with the greatest error: among those that failed, if any did.
  double worstError = 0;
  double tolerance = 0;
  int result = 0;
  std::vector<int64_t> index;
  /// Elements, over all results.
  int64_t compared = 0;
  int64_t mismatches = 0;
  int64_t total = 0;
  /// One line that says all this.
  std::string message;
};

/// Compares `results` with what `program` gives for `arguments`. A mismatch is a verdict; arrays
/// that do not fit the signature are an error.
Result<Verdict> check(const graph::Program &program, std::span<const ArrayView> arguments,
                      std::span<const ArrayView> results, const CheckOptions &options = {});

/// Writes what `program` gives for `arguments` to `results`, each element rounded once to its type.
Status evaluate(const graph::Program &program, std::span<const ArrayView> arguments,
                std::span<const ArrayView> results);

/// Fills an output with a pattern that check() knows as "never written": for floats, a NaN that no
/// arithmetic makes.
void poison(const ArrayView &array);

/// Floats are uniform in [-1, 1); integers and bools are 0 or 1. The values depend only on the
/// seed, the type and the shape, so give each argument its own seed.
void fillRandom(const ArrayView &array, uint64_t seed);

} // namespace tw::reference
