#include "backend/cpu/RegisterTile.h"

#include <algorithm>
#include <cmath>

namespace tw::cpu {
namespace {

// Every chip that we know is near these.
constexpr double kMultiplyAddsPerCycle = 2;
constexpr double kLoadsPerCycle = 2;
constexpr double kLoadsForABroadcast = 1.5;
constexpr double kLoadsForAnyAlignment = 1.25; // Some cross a cache line.
constexpr double kMultiplyAddLatency = 4;

constexpr int64_t kLongestSide = 12;
constexpr int64_t kRowsInASet = 6; // of 8 ways, beside the other operand

double cyclesOfOne(double rows, double vectors, bool isAlongDepth) {
  const double loads = isAlongDepth ? (rows + vectors) * kLoadsForAnyAlignment
                                    : rows * kLoadsForABroadcast + vectors;
  // The last term breaks ties: one operand comes from further away than the other.
  return std::max({rows * vectors / kMultiplyAddsPerCycle, loads / kLoadsPerCycle,
                   kMultiplyAddLatency}) +
         0.1 * (isAlongDepth ? 3 * rows : vectors + rows / 5);
}

} // namespace

double cyclesOf(const RegisterTile &tile, int64_t height, int64_t width, bool isAlongDepth) {
  double cycles = 0;
  for (auto [rows, down] : {std::pair(tile.rows, height / tile.rows), {height % tile.rows, 1}})
    for (auto [vectors, across] :
         {std::pair(tile.vectors, width / tile.vectors), {width % tile.vectors, 1}})
      if (rows > 0 && vectors > 0)
        cycles += static_cast<double>(down * across) * cyclesOfOne(rows, vectors, isAlongDepth);
  return cycles;
}

bool fitsRegisters(const RegisterTile &tile, const CpuChip &chip) {
  // The wide operands stay in registers while the tall ones pass through one.
  const int64_t held = tile.rows == 1 ? 1 : tile.vectors;
  return tile.rows * tile.vectors + held + 1 <= chip.vectorRegisters;
}

RegisterTile chooseRegisterTile(const CpuChip &chip, int64_t height, int64_t width,
                                bool isAlongDepth) {
  // Along the depth each row is a stream from memory, and prefetchers follow only a few well.
  // Otherwise the rows may all fall in one set of L1, so a tile that can grow sideways does.
  // One more row is better than low tiles, which wait for the wide operand.
  const int64_t rowsInASet = kRowsInASet + (height % (kRowsInASet + 1) == 0 ? 1 : 0);
  const int64_t mostRows = isAlongDepth ? chip.vectorRegisters / 4
                           : width >= 4 ? rowsInASet
                                        : kLongestSide;
  RegisterTile best{.cycles = INFINITY};
  for (int64_t rows = 1; rows <= std::min(height, mostRows); ++rows)
    for (int64_t vectors = 1; vectors <= std::min(width, kLongestSide); ++vectors) {
      RegisterTile trial{rows, vectors};
      trial.cycles = cyclesOf(trial, height, width, isAlongDepth);
      if (fitsRegisters(trial, chip) && trial.cycles < best.cycles)
        best = trial;
    }
  return best;
}

} // namespace tw::cpu
