// A matrix that a warp holds in registers. Lane l's element e is the matrix's element number
// laneOffsets[l] + elementOffsets[e], counting along the rows.
#pragma once

#include "sim/ptx/Decoder.h"

namespace tw::sim {

inline constexpr int kMaxMatrixElements = 16 * 256;

template <typename T>
using Matrix = std::array<T, kMaxMatrixElements>;

/// D (m x n) = A (m x k) B (k x n) + C
struct MatrixShape {
  int m;
  int n;
  int k;
};

enum class MatrixRole : uint8_t { A, B, Accumulator };

/// The values of elements of 8 to 32 bits that lie side by side, stored `stride` apart.
void decodeElements(Type type, std::span<const std::byte> bytes, double *values, int stride);

class Fragment {
public:
  /// The layouts that the PTX ISA gives for mma.
  static Fragment forMma(MatrixShape shape, MatrixRole role, Type type);
  /// The ISA leaves wmma's layouts open. Here element e of lane l is number 32 e + l.
  static Fragment forWmma(MatrixShape shape, MatrixRole role, Type type);

  Fragment bindSources(Decoder &d, size_t operand) &&;
  Fragment bindResults(Decoder &d, size_t operand) &&;

  int size() const { return rows * columns; }
  std::span<const Slot> registers() const { return slots; }
  void readBits(Registers registers, Matrix<uint64_t> &bits) const;
  void writeBits(Registers registers, const Matrix<uint64_t> &bits) const;
  void readValues(Registers registers, Matrix<double> &values) const;

  Type type;
  int rows;
  int columns;

private:
  Fragment(MatrixShape shape, MatrixRole role, Type type);
  int perRegister() const { return std::max(1, 32 / bitsOf(type)); }
  Type registerType() const { return type == Type::F64 ? Type::B64 : Type::B32; }
  template <typename Visit>
  void forEachElement(Registers registers, Visit visit) const;

  Row<uint16_t> laneOffsets{};
  std::vector<uint16_t> elementOffsets;
  std::vector<Slot> slots;
};

} // namespace tw::sim
