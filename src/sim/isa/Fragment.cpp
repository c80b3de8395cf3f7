#include "sim/isa/Fragment.h"

#include "sim/isa/FloatFormats.h"

namespace tw::sim {
namespace {

/// Calls `use(valueOf)` with the function from an element's bits to its value.
template <typename Use>
void withDecoder(Type type, Use use) {
  const int64_t signBit = isSigned(type) ? int64_t{1} << (bitsOf(type) - 1) : 0;
  if (type == Type::F64)
    use([](uint64_t bits) { return std::bit_cast<double>(bits); });
  else if (type == Type::F32)
    use([](uint64_t bits) { return std::bit_cast<float>(uint32_t(bits)); });
  else if (isFloat(type))
    use([format = FloatFormat::of(type)](uint64_t bits) { return format.decode(bits); });
  else
    use([=](uint64_t bits) { return double((int64_t(bits) ^ signBit) - signBit); });
}

} // namespace

void decodeElements(Type type, std::span<const std::byte> bytes, double *values, int stride) {
  const size_t size = bytesOf(type);
  withDecoder(type, [&](auto valueOf) {
    for (size_t first = 0; first < bytes.size(); first += size, values += stride) {
      uint64_t bits = 0;
      for (size_t byte = 0; byte < size; ++byte)
        bits |= uint64_t(bytes[first + byte]) << 8 * byte;
      *values = valueOf(bits);
    }
  });
}

Fragment::Fragment(MatrixShape shape, MatrixRole role, Type type)
    : type(type), rows(role == MatrixRole::B ? shape.k : shape.m),
      columns(role == MatrixRole::A ? shape.k : shape.n) {}

// Lanes come in 8 groups of 4. A lane holds runs of neighbouring elements, and the 4 runs of a
// group lie side by side. In A, the group is the row and a run is a register's worth along k;
// further runs lie 8 rows down, and then further along k. The accumulator is the same with runs
// of 2. B is the same transposed, with only 8 columns.
Fragment Fragment::forMma(MatrixShape shape, MatrixRole role, Type type) {
  Fragment fragment(shape, role, type);
  const bool isB = role == MatrixRole::B;
  const int runLength = role == MatrixRole::Accumulator ? 2 : fragment.perRegister();
  const int acrossStride = isB ? 1 : fragment.columns;
  const int alongStride = isB ? fragment.columns : 1;
  const int runsAcross = isB ? 1 : fragment.rows / 8;
  for (int lane = 0; lane < kLanes; ++lane)
    fragment.laneOffsets[lane] = lane / 4 * acrossStride + lane % 4 * runLength * alongStride;
  for (int element = 0; element < fragment.size() / kLanes; ++element) {
    const int run = element / runLength;
    const int along = run / runsAcross * 4 * runLength + element % runLength;
    fragment.elementOffsets.push_back(run % runsAcross * 8 * acrossStride + along * alongStride);
  }
  return fragment;
}

Fragment Fragment::forWmma(MatrixShape shape, MatrixRole role, Type type) {
  Fragment fragment(shape, role, type);
  // An f16 operand has 16 elements in each lane whatever its shape, so some repeat.
  const bool repeats = type == Type::F16 && role != MatrixRole::Accumulator;
  for (int lane = 0; lane < kLanes; ++lane)
    fragment.laneOffsets[lane] = lane;
  for (int element = 0; element < (repeats ? 16 : fragment.size() / kLanes); ++element)
    fragment.elementOffsets.push_back(element * kLanes % fragment.size());
  return fragment;
}

Fragment Fragment::bindSources(Decoder &d, size_t operand) && {
  slots = d.sources(operand, registerType(), elementOffsets.size() / perRegister());
  return std::move(*this);
}

Fragment Fragment::bindResults(Decoder &d, size_t operand) && {
  slots = d.results(operand, registerType(), elementOffsets.size() / perRegister());
  return std::move(*this);
}

/// Calls `visit(position, bits)`.
template <typename Visit>
void Fragment::forEachElement(Registers registers, Visit visit) const {
  const int bits = bitsOf(type);
  const uint64_t mask = ~uint64_t{0} >> (64 - bits);
  const uint16_t *offset = elementOffsets.data();
  for (const Slot slot : slots)
    for (int shift = 0; shift < 32; shift += bits, ++offset)
      for (int lane = 0; lane < kLanes; ++lane)
        visit(laneOffsets[lane] + *offset, registers.get(slot, lane, bits == 64) >> shift & mask);
}

void Fragment::readBits(Registers registers, Matrix<uint64_t> &bits) const {
  forEachElement(registers, [&](int position, uint64_t element) { bits[position] = element; });
}

void Fragment::readValues(Registers registers, Matrix<double> &values) const {
  withDecoder(type, [&](auto valueOf) {
    forEachElement(registers,
                   [&](int position, uint64_t bits) { values[position] = valueOf(bits); });
  });
}

void Fragment::writeBits(Registers registers, const Matrix<uint64_t> &bits) const {
  const int width = bitsOf(type);
  const uint16_t *offset = elementOffsets.data();
  for (const Slot slot : slots) {
    Row<uint64_t> words{};
    for (int shift = 0; shift < 32; shift += width, ++offset)
      for (int lane = 0; lane < kLanes; ++lane)
        words[lane] |= bits[laneOffsets[lane] + *offset] << shift;
    for (int lane = 0; lane < kLanes; ++lane)
      registers.set(slot, lane, width == 64, words[lane]);
  }
}

} // namespace tw::sim
