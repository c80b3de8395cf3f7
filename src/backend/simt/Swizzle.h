// A swizzle permutes the bytes of shared memory so that accesses do not meet in a bank.
//
// Shared memory serves one row of 128 bytes at a time. Eight lanes that each read 16 bytes from the
// start of eight rows need eight turns. If bits 7, 8 and 9 of an offset are XORed into bits 4, 5
// and 6, each lane finds its bytes in another place of its row, and one turn does:
//
//   offset     0  128  256  384 ...
//   swizzled   0  144  288  432 ...
//
// A swizzle is linear: swizzle(a ^ b) == swizzle(a) ^ swizzle(b). So a thread computes its own part
// of an address once, and each register adds a constant.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <span>
#include <vector>

namespace tw::simt {

/// The bytes in one row of all banks.
inline constexpr int64_t kBankRowBytes = 128;

/// The lanes whose reads of 16 bytes are served in one turn: all XORs of these numbers. They fill a
/// row of banks, so a chip with twice the banks has a number more. Zeros are left out.
using LaneGroup = std::array<int, 4>;
inline constexpr LaneGroup kEightNeighbours{1, 2, 4};

/// One instruction of a warp: each lane touches `bytes` at the XOR of the offsets of its set bits.
struct BankPattern {
  std::vector<int64_t> laneOffsets;
  int64_t bytes;
  int64_t rowBytes = kBankRowBytes;
};

class Swizzle {
public:
  /// Keeps each pattern's accesses in one piece, and leaves as few conflicts as it can.
  static Swizzle avoidingConflicts(std::span<const BankPattern> patterns);
  /// That of the example above, for rows of `rowBytes` from 16 to 128. Copy engines write these.
  static Swizzle ofRows(int64_t rowBytes);

  int64_t operator()(int64_t offset) const;
  /// How many times more turns the pattern takes than it would without conflicts.
  int conflictDegree(const BankPattern &pattern) const;

private:
  std::map<int64_t, int64_t> flips; // for a bit of the offset, the lower bits that it flips
};

} // namespace tw::simt
