#include "backend/simt/SharedLayout.h"

#include <algorithm>
#include <array>

namespace tw::simt {

int64_t SharedLayout::offsetOf(const Digits &digits) const {
  return swizzle(rewrite(countOf(digits) - 1, digits, order) * elementBytes);
}

SharedAccess SharedLayout::vectorAccess(const Layout &layout, int64_t maxWidth) const {
  maxWidth = std::min(maxWidth, kWidestAccess / elementBytes);
  Digits moved;
  for (const Digit digit : order) {
    if (countOf(moved) == maxWidth || !contains(layout.registers, digit))
      break;
    moved.push_back(digit);
  }
  return {.moved = moved,
          .addresses = {without(layout.registers, moved), layout.threads},
          .bytes = countOf(moved) * elementBytes};
}

BankPattern SharedLayout::patternOf(const SharedAccess &access) const {
  BankPattern pattern{.bytes = access.bytes};
  for (const Digit digit : access.addresses.threads)
    pattern.laneOffsets.push_back(rewrite(1, {digit}, order) * elementBytes);
  return pattern;
}

void SharedLayout::avoidConflicts(const SharedAccess &write, const SharedAccess &read,
                                  LaneGroup readers) {
  BankPattern reads = patternOf(read);
  if (read.bytes == kWidestAccess) {
    reads = {.bytes = kWidestAccess, .rowBytes = kWidestAccess};
    for (const int lane : readers)
      if (lane != 0) {
        reads.laneOffsets.push_back(rewrite(lane, read.addresses.threads, order) * elementBytes);
        reads.rowBytes *= 2;
      }
  }
  swizzle = Swizzle::avoidingConflicts(std::array{patternOf(write), reads});
}

Exchange Exchange::plan(const Layout &from, const Layout &to, int64_t elementBytes,
                        int64_t preferredBytes, LaneGroup readers) {
  // Registers that both sides have come first, so that both use wide accesses.
  const Digits readerOnly = without(to.registers, from.registers);
  Digits common = without(to.registers, readerOnly);
  const Digits threads = without(to.threads, {Digit{}});

  Exchange exchange;
  while (!common.empty() &&
         countOf(common + readerOnly + threads) * elementBytes > preferredBytes) {
    exchange.rounds.push_back(common.back());
    common.pop_back();
  }
  Digits vector = common + readerOnly;
  while (countOf(vector) * elementBytes > kWidestAccess)
    vector.pop_back();

  SharedLayout &shared = exchange.shared;
  shared = {.order = vector + threads + without(common + readerOnly, vector),
            .elementBytes = elementBytes};
  exchange.write = shared.vectorAccess({without(from.registers, exchange.rounds), from.threads});
  exchange.read = shared.vectorAccess({without(to.registers, exchange.rounds), to.threads});
  shared.avoidConflicts(exchange.write, exchange.read, readers);
  return exchange;
}

} // namespace tw::simt
