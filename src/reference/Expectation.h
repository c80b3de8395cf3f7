// The reference's answer for one call, computed once, to judge many implementations by.
//
// A large result is only sampled, and a sample would miss one wrong element. So each result is also
// compared in full with a peer that is known to be right, and the reference is then asked about the
// elements that differ most. No other element can be further from the peer than those.
#pragma once

#include "reference/Reference.h"

namespace tw::reference {

class Expectation {
public:
  /// For a program with one result, whose shape `result` gives. The program and the arguments must
  /// outlive the expectation.
  static Result<Expectation> of(const graph::Program &program, std::span<const ArrayView> arguments,
                                const ArrayView &result, const CheckOptions &options);

  /// Both have the same strides.
  Result<Verdict> check(const ArrayView &result, const ArrayView &peer) const;

private:
  struct Sample;
  std::shared_ptr<const Sample> sample;
};

} // namespace tw::reference
