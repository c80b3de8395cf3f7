// A warp's registers. Each register is a row with one entry for each lane, so an instruction is a
// loop over 32 neighbouring values. Entries have 32 bits, or 64 for a 64-bit register. A narrower
// value sits in the low bits, a predicate is 0 or 1, and a 128-bit register is two rows.
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>

namespace tw::sim {

inline constexpr int kLanes = 32;

using LaneMask = uint32_t;
inline constexpr LaneMask kAllLanes = ~LaneMask{0};

constexpr LaneMask laneBit(int lane) { return LaneMask{1} << lane; }
constexpr int firstLane(LaneMask lanes) { return std::countr_zero(lanes); }

/// `for (int lane : LanesOf{mask})`
struct LanesOf {
  LaneMask rest;

  LanesOf begin() const { return *this; }
  static LanesOf end() { return {0}; }
  int operator*() const { return firstLane(rest); }
  void operator++() { rest &= rest - 1; }
  bool operator==(const LanesOf &) const = default;
};

template <typename T>
using Entry = std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>;
template <typename T>
using Row = std::array<T, kLanes>;

/// Where a row is: its offset among the registers of a function.
using Slot = uint32_t;
inline constexpr Slot kWideRowBytes = sizeof(Row<uint64_t>);

inline LaneMask maskOf(const Row<uint32_t> &predicates) {
  LaneMask mask = 0;
#pragma unroll
  for (int lane = 0; lane < kLanes; ++lane)
    mask |= -predicates[lane] & laneBit(lane);
  return mask;
}

struct Registers {
  std::byte *base = nullptr;

  template <typename T>
  Row<Entry<T>> &row(Slot slot) const {
    return *reinterpret_cast<Row<Entry<T>> *>(base + slot);
  }

  template <typename T>
  void write(Slot slot, const Row<T> &values, LaneMask lanes) const {
    if (lanes == kAllLanes)
      row<T>(slot) = values;
    else
      for (int lane : LanesOf{lanes})
        row<T>(slot)[lane] = values[lane];
  }

  uint64_t get(Slot slot, int lane, bool isWide) const {
    return isWide ? row<uint64_t>(slot)[lane] : row<uint32_t>(slot)[lane];
  }

  void set(Slot slot, int lane, bool isWide, uint64_t value) const {
    if (isWide)
      row<uint64_t>(slot)[lane] = value;
    else
      row<uint32_t>(slot)[lane] = uint32_t(value);
  }
};

} // namespace tw::sim
