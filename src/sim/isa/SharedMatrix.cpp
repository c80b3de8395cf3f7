#include "sim/isa/SharedMatrix.h"

#include "sim/TensorMap.h"
#include "sim/exec/Cluster.h"
#include "sim/isa/Fragment.h"

namespace tw::sim {
namespace {

constexpr int kChunkBytes = 16;

uint32_t bytesAt(uint64_t bits, int first) { return (bits >> first & 0x3FFF) << 4; }

std::string_view whyInvalid(SharedMatrix::Version version, uint64_t bits) {
  if ((bits >> 49 & 7) != 0)
    return "the simulator does not know base offsets";
  if (version == SharedMatrix::Version::Warpgroup)
    return "";
  if ((bits >> 46 & 7) != 1)
    return "bits 46 to 48 must hold 1";
  if ((bits >> 52 & 1) != 0)
    return "the simulator does not know absolute leading addresses";
  return bits >> 61 > 1 && (bits >> 61) % 2 == 1 ? "bits 61 to 63 name no swizzle" : "";
}

} // namespace

std::optional<SharedMatrix> SharedMatrix::decode(Warp &warp, int lane, Version version,
                                                 uint64_t bits, Type type, bool isDepthMajor,
                                                 std::optional<int> rank) {
  if (const std::string_view why = whyInvalid(version, bits); !why.empty()) {
    warp.block.fault(warp, lane, "invalid matrix descriptor",
                     {fmt::format("it is {:#018x}; {}", bits, why)});
    return std::nullopt;
  }
  SharedMatrix matrix;
  matrix.type = type;
  matrix.isDepthMajor = isDepthMajor;
  matrix.start = rank ? inBlock(bytesAt(bits, 0), *rank) : bytesAt(bits, 0);
  matrix.across = bytesAt(bits, 16);
  matrix.down = bytesAt(bits, 32);
  matrix.hasWideUnits = version == Version::TensorMemory && bits >> 61 == 1;
  matrix.swizzle = matrix.hasWideUnits ? 128 : bits >> 62 == 0 ? 0 : 256 >> (bits >> 62);
  if (!isDepthMajor && matrix.swizzle == 0)
    std::swap(matrix.across, matrix.down);
  return matrix;
}

Address SharedMatrix::addressOf(uint32_t row, uint32_t along) const {
  const uint32_t width = std::max<uint32_t>(swizzle, kChunkBytes);
  const uint32_t together = hasWideUnits ? 4 : 8;
  const uint32_t offset =
      row / together * down + row % together * width + along / width * across + along % width;
  const Address plain = start + offset;
  return hasWideUnits ? plain ^ (plain >> 2 & 0x60) : swizzled(plain, swizzle);
}

bool SharedMatrix::read(WarpAccess &access, int lane, int first, int count, FactorValues to) const {
  const int size = bytesOf(type);
  const int perChunk = kChunkBytes / size;
  for (int i = 0; i < count; i += isDepthMajor ? 1 : perChunk)
    for (int k = 0; k < kDepthBytes / size; k += isDepthMajor ? perChunk : 1) {
      const Address address =
          isDepthMajor ? addressOf(first + i, k * size) : addressOf(k, (first + i) * size);
      const size_t bytes = isDepthMajor ? kChunkBytes : std::min(perChunk, count - i) * size;
      const std::byte *chunk = access.reach(lane, address, bytes);
      if (!chunk)
        return false;
      decodeElements(type, {chunk, bytes}, &to.values[i * to.iStride + k * to.kStride],
                     isDepthMajor ? to.kStride : to.iStride);
    }
  return true;
}

} // namespace tw::sim
