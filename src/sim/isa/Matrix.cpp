// mma and wmma. Products are exact and are summed in f64, then rounded once; the hardware may keep
// fewer bits. For f64 itself it is a chain of fused multiply-adds along k.
#include "sim/isa/Matrix.h"

#include "sim/exec/WarpAccess.h"
#include "sim/isa/Collectives.h"
#include "sim/isa/FloatFormats.h"
#include "sim/isa/Lanewise.h"
#include "sim/isa/Opcodes.h"

#include <algorithm>

namespace tw::sim {
namespace {

using enum Type;

struct ProductTypes {
  Type d;
  Type a;
  Type b;
  Type c;
};

template <typename MultiplyAdd>
void accumulate(std::span<double> sums, std::span<const double> left, const double *right,
                int stride, MultiplyAdd multiplyAdd) {
  constexpr size_t kWidth = 8;
  for (size_t first = 0; first < sums.size(); first += kWidth) {
    std::array<double, kWidth> run;
    std::copy_n(&sums[first], kWidth, run.begin());
    for (size_t k = 0; k < left.size(); ++k)
      for (size_t j = 0; j < kWidth; ++j)
        run[j] = multiplyAdd(left[k], right[k * stride + first + j], run[j]);
    std::ranges::copy(run, &sums[first]);
  }
}

struct Product {
  void operator()(Warp &warp) const {
    Matrix<double> left;
    Matrix<double> right;
    Matrix<double> sums;
    a.readValues(warp.registers, left);
    b.readValues(warp.registers, right);
    c.readValues(warp.registers, sums);
    finishProduct(warp.registers, d, left.data(), right.data(), a.columns, sums, saturates);
  }

  Fragment d;
  Fragment a;
  Fragment b;
  Fragment c;
  bool saturates;
};

Type accumulatorType(Decoder &d) { return d.type({F32, F16, F64, S32}); }
Type factorType(Decoder &d) { return d.type({F16, BF16, TF32, F64, S8, U8, S4, U4, E4M3, E5M2}); }

void emitProduct(Decoder &d, MatrixShape shape, ProductTypes types,
                 Fragment (*layout)(MatrixShape, MatrixRole, Type)) {
  if (!checkProductTypes(d, types.a, types.b, types.d) ||
      !checkProductTypes(d, types.a, types.b, types.c))
    return;
  if (shape.k * bitsOf(types.a) < 4 * 32) // Each of a group's lanes must fill a register.
    return d.reject("has a shape that the simulator does not know for .{}", nameOf(types.a));
  if (types.d == F64)
    d.take("rn");
  emitForWholeWarp(d, Product{layout(shape, MatrixRole::Accumulator, types.d).bindResults(d, 0),
                              layout(shape, MatrixRole::A, types.a).bindSources(d, 1),
                              layout(shape, MatrixRole::B, types.b).bindSources(d, 2),
                              layout(shape, MatrixRole::Accumulator, types.c).bindSources(d, 3),
                              types.d == S32 && d.take("satfinite")});
}

void decodeMma(Decoder &d) {
  constexpr MatrixShape kShapes[] = {{16, 8, 4},  {16, 8, 8}, {16, 8, 16}, {16, 8, 32},
                                     {16, 8, 64}, {8, 8, 4},  {8, 8, 16},  {8, 8, 32}};
  const MatrixShape shape = kShapes[d.requireOneOf(
      {"m16n8k4", "m16n8k8", "m16n8k16", "m16n8k32", "m16n8k64", "m8n8k4", "m8n8k16", "m8n8k32"})];
  d.require("row");
  d.require("col");
  emitProduct(d, shape, {accumulatorType(d), factorType(d), factorType(d), accumulatorType(d)},
              Fragment::forMma);
}

//===--- wmma ---===//

MatrixShape takeWmmaShape(Decoder &d) {
  constexpr MatrixShape kShapes[] = {
      {16, 16, 16}, {8, 32, 16}, {32, 8, 16}, {16, 16, 8}, {8, 8, 4}};
  return kShapes[d.requireOneOf({"m16n16k16", "m8n32k16", "m32n8k16", "m16n16k8", "m8n8k4"})];
}

/// A matrix in memory. The lanes meet in these instructions, so they order the warp's accesses.
struct WmmaTransfer {
  void operator()(Warp &warp) const {
    Matrix<uint64_t> bits;
    if (isStore)
      fragment.readBits(warp.registers, bits);
    else
      std::fill_n(bits.begin(), fragment.size(), 0);
    warp.clock.synchronizeWarp();
    const uint32_t size = bytesOf(fragment.type);
    const int lineLength = isRowMajor ? fragment.columns : fragment.rows;
    for (int first = 0; first < fragment.size(); first += kLanes) {
      WarpAccess access(warp, address.space, isStore ? AccessKind::Write : AccessKind::Read, size);
      for (int lane = 0; lane < kLanes; ++lane) {
        const int line = (first + lane) / lineLength;
        const int along = (first + lane) % lineLength;
        const int64_t index =
            int64_t{line} * int32_t(warp.registers.row<uint32_t>(stride)[lane]) + along;
        const Address at = address.at(warp.registers, lane) + index * size;
        uint64_t &element = bits[isRowMajor ? first + lane : along * fragment.columns + line];
        if (!(isStore ? access.store(lane, at, &element) : access.load(lane, at, &element)))
          return;
      }
    }
    if (!isStore) {
      fragment.writeBits(warp.registers, bits);
      warp.clock.synchronizeWarp();
    }
  }

  Fragment fragment;
  AddressOperand address;
  Slot stride;
  bool isRowMajor;
  bool isStore;
};

void decodeWmmaTransfer(Decoder &d, MatrixShape shape, bool isStore) {
  const auto role =
      MatrixRole(isStore ? 2 + d.requireOneOf({"d"}) : d.requireOneOf({"a", "b", "c"}));
  const bool isRowMajor = d.requireOneOf({"row", "col"}) == 0;
  const Type type =
      role == MatrixRole::Accumulator ? accumulatorType(d) : d.type({F16, BF16, TF32, F64, S8, U8});
  Fragment layout = Fragment::forWmma(shape, role, type);
  const Slot stride = d.operandCount() > 2
                          ? d.source(2, B32)
                          : d.constant(isRowMajor ? layout.columns : layout.rows, B32);
  const AddressOperand address = d.address(isStore ? 0 : 1, d.space());
  emitForWholeWarp(d, WmmaTransfer{isStore ? std::move(layout).bindSources(d, 1)
                                           : std::move(layout).bindResults(d, 0),
                                   address, stride, isRowMajor, isStore});
}

void decodeWmmaProduct(Decoder &d, MatrixShape shape) {
  // The loads have put the fragments in order already.
  d.requireOneOf({"row", "col"});
  d.requireOneOf({"row", "col"});
  const Type result = accumulatorType(d);
  const bool namesFactors = d.peekType() != F16 && d.peekType() != F32;
  const Type a = namesFactors ? factorType(d) : F16;
  const Type b = namesFactors ? factorType(d) : F16;
  emitProduct(d, shape, {result, a, b, accumulatorType(d)}, Fragment::forWmma);
}

void decodeWmma(Decoder &d) {
  const MatrixShape shape = takeWmmaShape(d);
  if (d.take("mma"))
    decodeWmmaProduct(d, shape);
  else
    decodeWmmaTransfer(d, shape, d.requireOneOf({"load", "store"}) == 1);
}

} // namespace

void addProducts(std::span<double> sums, std::span<const double> left, const double *right,
                 int stride) {
  accumulate(sums, left, right, stride, [](double x, double y, double z) { return x * y + z; });
}

void encodeSums(Type type, std::span<const double> sums, bool saturates, uint64_t *bits) {
  const auto encodeAll = [&](auto encode) { std::ranges::transform(sums, bits, encode); };
  if (type == F32)
    encodeAll([](double x) { return toEntry(float(x)); });
  else if (type == F64)
    encodeAll(toEntry<double>);
  else if (type == F16)
    encodeAll([format = FloatFormat::of(F16)](double x) { return format.encode(x); });
  else
    encodeAll([&](double x) {
      return uint32_t(int64_t(saturates ? std::clamp<double>(x, INT32_MIN, INT32_MAX) : x));
    });
}

void finishProduct(Registers registers, const Fragment &result, const double *left,
                   const double *right, int depth, Matrix<double> &sums, bool saturates) {
  for (size_t i = 0; i < size_t(result.rows); ++i) {
    const std::span row = std::span(sums).subspan(i * result.columns, result.columns);
    const std::span factors(left + i * depth, depth);
    if (result.type == F64)
      accumulate(row, factors, right, result.columns,
                 [](double x, double y, double z) { return std::fma(x, y, z); });
    else
      addProducts(row, factors, right, result.columns);
  }
  Matrix<uint64_t> bits;
  encodeSums(result.type, std::span(sums).first(result.size()), saturates, bits.data());
  result.writeBits(registers, bits);
}

bool checkProductTypes(Decoder &d, Type a, Type b, Type sums) {
  const auto family = [](Type type) { return type == F64 ? F64 : isFloat(type) ? F32 : S32; };
  const bool fit = bitsOf(a) == bitsOf(b) && family(a) == family(sums) && family(b) == family(sums);
  if (!fit)
    d.reject("has types that do not go together");
  return fit;
}

Opcodes matrixOpcodes() { return {{"mma", decodeMma}, {"wmma", decodeWmma}}; }

} // namespace tw::sim
