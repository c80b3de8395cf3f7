#include "backend/simt/SharedLayout.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <map>
#include <random>
#include <set>

using namespace tw::simt;
using testing::ElementsAre;

namespace {

using Element = std::pair<int64_t, int64_t>;

Element elementAt(const Layout &layout, int64_t thread, int64_t number) {
  auto along = [&](int dim) {
    return coordinateOf(thread, layout.threads, dim) + coordinateOf(number, layout.registers, dim);
  };
  return {along(0), along(1)};
}

/// The turns that the first lanes' accesses take, counted address by address.
size_t turnsOf(const Swizzle &swizzle, const BankPattern &pattern) {
  std::map<int64_t, std::set<int64_t>> wordsByBank;
  for (int64_t lane = 0; lane < std::min<int64_t>(32, 128 / pattern.bytes); ++lane) {
    int64_t offset = 0;
    for (size_t bit = 0; bit < pattern.laneOffsets.size(); ++bit)
      offset ^= (lane >> bit & 1) * pattern.laneOffsets[bit];
    for (int64_t byte = 0; byte < pattern.bytes; ++byte) {
      const int64_t word = (swizzle(offset) + byte) / 4;
      wordsByBank[word % 32].insert(word);
    }
  }
  size_t turns = 0;
  for (const auto &[bank, words] : wordsByBank)
    turns = std::max(turns, words.size());
  return turns;
}

/// Any layout of a 16 x 32 tile on 64 threads, perhaps with replicas.
Layout randomLayout(std::mt19937 &random) {
  Digits digits = digitsBetween(0, 1, 16) + digitsBetween(1, 1, 32);
  digits.resize(digits.size() + random() % 3);
  std::ranges::shuffle(digits, random);
  return {without({digits.begin() + 6, digits.end()}, {Digit{}}),
          {digits.begin(), digits.begin() + 6}};
}

} // namespace

TEST(Layout, CoalescedLanesFollowTheFastDimension) {
  const Layout layout = Layout::coalesced(std::vector<int64_t>{8, 256}, 1, 4, {32, 4});
  EXPECT_EQ(elementAt(layout, 0, 3), Element(0, 3));
  EXPECT_EQ(elementAt(layout, 31, 0), Element(0, 124));
  EXPECT_EQ(elementAt(layout, 32, 0), Element(1, 0)) << "each warp has rows of its own";
  EXPECT_EQ(layout.runInThread(1), 4);
}

TEST(Layout, CoalescedHoldsEachElementOnceButForReplicas) {
  for (const std::vector<int64_t> &shape : {std::vector<int64_t>{1, 1}, {2, 8}, {64, 2}, {32, 128}})
    for (const int fastDim : {0, 1}) {
      const Layout layout = Layout::coalesced(shape, fastDim, 8, {32, 2});
      std::multiset<Element> held;
      for (uint32_t thread = 0; thread < 64; ++thread)
        for (int64_t number = 0; number < countOf(layout.registers); ++number)
          if ((thread & layout.replicatedBits()) == 0)
            held.insert(elementAt(layout, thread, number));
      EXPECT_EQ(std::ssize(held), shape[0] * shape[1]);
      EXPECT_EQ(std::set(held.begin(), held.end()).size(), held.size());
      EXPECT_EQ(*held.rbegin(), Element(shape[0] - 1, shape[1] - 1));
    }
}

TEST(Layout, DroppingADimensionMakesReplicas) {
  const Layout layout{{{1, 1}, {0, 2}}, {{1, 2}, {0, 1}}};
  const Layout columns = layout.keeping(std::vector<int64_t>{1});
  EXPECT_EQ(columns, (Layout{{{0, 1}}, {{0, 2}, {}}}));
  EXPECT_EQ(columns.replicatedBits(), 2U);
}

TEST(Layout, RearrangingPermutesAndRepeats) {
  const std::vector values{10, 11, 12, 13};
  EXPECT_THAT(rearrange(values, {{0, 1}, {1, 1}}, {{1, 1}, {0, 1}}), ElementsAre(10, 12, 11, 13));
  EXPECT_THAT(rearrange(values, {{0, 1}, {1, 1}}, {{2, 1}, {1, 1}}), ElementsAre(10, 10, 12, 12));
}

TEST(Swizzle, RowsAndColumnsAreBothFreeOfConflicts) {
  for (const int64_t rowBytes : {32, 64, 128, 512}) {
    const std::vector<BankPattern> patterns{{{16, 32, 64}, 16},
                                            {{rowBytes, 2 * rowBytes, 4 * rowBytes}, 16}};
    EXPECT_EQ(turnsOf({}, patterns[1]), static_cast<size_t>(std::min<int64_t>(rowBytes / 16, 8)));
    const Swizzle swizzle = Swizzle::avoidingConflicts(patterns);
    EXPECT_EQ(turnsOf(swizzle, patterns[0]), 1U);
    EXPECT_EQ(turnsOf(swizzle, patterns[1]), 1U);
  }
}

TEST(Exchange, DeliversEachElementBetweenAnyTwoLayouts) {
  std::mt19937 random(1); // NOLINT(bugprone-random-generator-seed): tests must repeat
  for (int trial = 0; trial < 100; ++trial) {
    const Layout from = randomLayout(random);
    const Layout to = randomLayout(random);
    const int64_t elementBytes = 1 << trial % 4;
    const Exchange exchange = Exchange::plan(from, to, elementBytes, trial % 3 == 0 ? 256 : 8192);
    const SharedLayout &shared = exchange.shared;

    // By byte offset, for the first round.
    auto touchedBy = [&](const SharedAccess &access) {
      std::map<int64_t, Element> touched;
      const Layout layout{access.registers(), access.addresses.threads};
      const int64_t width = countOf(access.moved);
      for (int64_t thread = 0; thread < 64; ++thread)
        for (int64_t number = 0; number < countOf(layout.registers); ++number) {
          const int64_t start =
              shared.offsetOf(digitsOf(thread, layout.threads) +
                              digitsOf(number / width, access.addresses.registers));
          EXPECT_EQ(start % access.bytes, 0);
          touched[start + number % width * elementBytes] = elementAt(layout, thread, number);
        }
      const BankPattern pattern = shared.patternOf(access);
      EXPECT_EQ(static_cast<size_t>(shared.swizzle.conflictDegree(pattern)),
                turnsOf(shared.swizzle, pattern));
      return touched;
    };
    const std::map<int64_t, Element> written = touchedBy(exchange.write);
    ASSERT_EQ(written, touchedBy(exchange.read));
    EXPECT_EQ(std::ssize(written) * countOf(exchange.rounds), 16 * 32);
    EXPECT_LT(written.rbegin()->first, shared.bytes());
  }
}
