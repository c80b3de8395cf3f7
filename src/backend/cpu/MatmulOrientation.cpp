#include "backend/cpu/MatmulOrientation.h"

#include "backend/cpu/RegisterTile.h"
#include "backend/cpu/Schedules.h"

namespace tw::cpu {
namespace {

constexpr double kCyclesToTransposeElement = 0.7;
constexpr int64_t kShortDepth = 16;
constexpr int64_t kRowsForAShortDepth = 6;

/// Picks the register tile for a grid of accumulators, and gives its cycles for one step.
double chooseTile(Orientation &plan, int64_t width, const Terms &terms, const CpuChip &chip) {
  const RegisterTile tile = chooseRegisterTile(chip, plan.tall.size, width, plan.isAlongDepth);
  // Each row needs an address of its own, which a few terms of one vector do not repay.
  const bool isBrief = !plan.isAlongDepth && width == 1 && terms.depth <= kShortDepth;
  plan.tall.tile = isBrief ? std::min(tile.rows, kRowsForAShortDepth) : tile.rows;
  plan.wide.tile = tile.vectors;
  return tile.cycles;
}

double transposing(bool isNeeded, int64_t rows, int64_t columns) {
  return isNeeded
             ? kCyclesToTransposeElement * static_cast<double>(rows) * static_cast<double>(columns)
             : 0;
}

Orientation outerProducts(const Side &tall, const Side &wide, const Terms &terms,
                          const CpuChip &chip) {
  Orientation plan{tall, wide, false};
  plan.cycles = chooseTile(plan, ceilDiv(wide.size, terms.lanes), terms, chip) *
                    static_cast<double>(ceilDiv(terms.depth, terms.group)) +
                transposing(!wide.isContiguousAcross && !wide.isConstant, wide.size, terms.depth) +
                transposing(!wide.isContiguousInResult, 2 * tall.size, wide.size);
  plan.wide.tile *= terms.lanes;
  return plan;
}

Orientation innerProducts(const Side &tall, const Side &wide, const Terms &terms,
                          const CpuChip &chip) {
  Orientation plan{tall, wide, true};
  // The wide operand is read again for each tile of rows, so it has to stay in cache.
  if (!tall.isContiguousInDepth ||
      (wide.size > kFewRows && wide.size * terms.depth * terms.bytes > chip.level1Bytes))
    return plan;
  plan.cycles =
      chooseTile(plan, wide.size, terms, chip) *
          static_cast<double>(ceilDiv(terms.depth, terms.lanes)) +
      transposing(!wide.isContiguousInDepth, wide.size, terms.depth) +
      kCyclesToReduceLanes * static_cast<double>(tall.size) * static_cast<double>(wide.size);
  return plan;
}

} // namespace

std::array<Orientation, 3> orientationsOf(const Side &row, const Side &column, const Terms &terms,
                                          const CpuChip &chip) {
  const bool rowsAreMore = row.size >= column.size;
  return {outerProducts(row, column, terms, chip), outerProducts(column, row, terms, chip),
          innerProducts(rowsAreMore ? row : column, rowsAreMore ? column : row, terms, chip)};
}

} // namespace tw::cpu
