#include "Intrinsics.h"

#include <bit>
#include <cmath>

namespace tw::amdgpu {
namespace {

using Wave = std::span<Slots *const>;

Operation giving(auto value) {
  return {
      .inLane = [=](Slots &slots, const Place &place) { slots.setResult(value(slots, place)); }};
}

/// Each lane gets the operand in `slot` of the lane that `source` names for it.
Operation permuting(int slot, std::optional<unsigned> (*source)(const Slots &, unsigned lane)) {
  return {.inWave = [=](Wave wave) -> Status {
    for (unsigned lane = 0; lane < wave.size(); ++lane) {
      const std::optional<unsigned> from = source(*wave[lane], lane);
      if (!from)
        return fail(ErrorKind::Unsupported, "the emulator lacks this pattern of lanes");
      wave[lane]->setResult(wave[*from % wave.size()]->get<uint32_t>(slot));
    }
    return {};
  }};
}

/// DPP's quad_perm and row_ror, with all rows and banks enabled.
std::optional<unsigned> dppSource(const Slots &slots, unsigned lane) {
  const auto control = slots.get<uint32_t>(3);
  if (slots.get<uint32_t>(4) != 0xf || slots.get<uint32_t>(5) != 0xf)
    return std::nullopt;
  if (control <= 0xff)
    return lane / 4 * 4 + (control >> lane % 4 * 2 & 3);
  if (control > 0x120 && control <= 0x12f)
    return lane / 16 * 16 + (lane - control % 16) % 16;
  return std::nullopt;
}

/// The mode of ds_swizzle_b32 that has three masks, for groups of 32 lanes.
std::optional<unsigned> swizzleSource(const Slots &slots, unsigned lane) {
  const auto offset = slots.get<uint32_t>(2);
  if (offset >= 0x8000)
    return std::nullopt;
  return lane / 32 * 32 + (((lane & offset) | offset >> 5) ^ offset >> 10) % 32;
}

/// ds_read_b64_tr_b16. Among 16 lanes, each four give the addresses of one row.
Status readTransposed(Wave wave) {
  for (unsigned lane = 0; lane < wave.size(); ++lane)
    for (unsigned row = 0; row < 4; ++row) {
      const Slots &source = *wave[lane / 16 * 16 + 4 * row + lane % 16 / 4];
      wave[lane]->setResult(source.get<const uint16_t *>(1)[lane % 4], row);
    }
  return {};
}

/// v_exp_f32 flushes denormal results.
float exp2(const Slots &slots, const Place &) {
  const float power = std::exp2(slots.get<float>(1));
  return std::fpclassify(power) == FP_SUBNORMAL ? 0 : power;
}

/// Counts the bits of a mask that belong to lower lanes, of the 32 from `first` on.
Operation countingLanes(int first) {
  return giving([=](const Slots &slots, const Place &place) {
    const uint64_t lower = ((uint64_t{1} << place.lane) - 1) >> first;
    return slots.get<uint32_t>(2) + std::popcount(slots.get<uint32_t>(1) & lower);
  });
}

/// The start of HSA's dispatch packet.
const void *packetOf(const Slots &, const Place &place) {
  static struct {
    uint32_t header;
    std::array<uint16_t, 4> block;
    std::array<uint32_t, 3> threads;
  } packet;
  for (int dim = 0; dim < 3; ++dim) {
    packet.block[dim] = place.launch->block[dim];
    packet.threads[dim] = place.launch->block[dim] * place.launch->grid[dim];
  }
  return &packet;
}

unsigned threadAlong(int dim, const Place &place) {
  unsigned rest = place.thread;
  for (int earlier = 0; earlier < dim; ++earlier)
    rest /= place.launch->block[earlier];
  return rest % place.launch->block[dim];
}

} // namespace

std::optional<Operation> operationFor(std::string_view name, std::string_view chip) {
  const int dim = name.back() - 'x';
  if (name.starts_with("workitem.id."))
    return giving([=](const Slots &, const Place &place) { return threadAlong(dim, place); });
  if (name.starts_with("workgroup.id."))
    return giving([=](const Slots &, const Place &place) { return place.block[dim]; });
  if (name == "implicitarg.ptr") // The hidden arguments start with the counts of blocks.
    return giving([](const Slots &, const Place &place) { return place.launch->grid.data(); });
  if (name == "dispatch.ptr")
    return giving(packetOf);
  if (name.starts_with("mbcnt."))
    return countingLanes(name.ends_with("lo") ? 0 : 32);
  if (name == "exp2.f32")
    return giving(exp2);
  if (name == "s.barrier")
    return Operation();
  if (name == "update.dpp.i32")
    return permuting(2, dppSource);
  if (name == "ds.swizzle")
    return permuting(1, swizzleSource);
  if (name == "ds.bpermute")
    return permuting(
        2, [](const Slots &slots, unsigned) { return std::optional(slots.get<uint32_t>(1) / 4); });
  if (name.starts_with("ds.read.tr16.b64"))
    return Operation{.inWave = readTransposed, .sharedBytesRead = 8};
  return matrixOperationFor(name, chip);
}

} // namespace tw::amdgpu
