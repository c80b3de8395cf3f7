// Ops from integers to an integer. They wrap, and have an answer where arith leaves it undefined.
#include "reference/ScalarOps.h"

#include "llvm/Support/MathExtras.h"

namespace tw::reference {
namespace {

using Wide = __int128;

Wide floorDivide(Wide a, Wide b) {
  return b == 0 ? 0 : a / b - static_cast<Wide>(a % b != 0 && (a < 0) != (b < 0));
}

Wide power(Wide base, Wide exponent, int) {
  if (exponent < 0 && base != 1 && base != -1)
    return 0;
  uint64_t result = 1;
  auto square = static_cast<uint64_t>(base);
  for (auto rest = static_cast<uint64_t>(exponent); rest != 0; rest >>= 1, square *= square)
    if ((rest & 1) != 0)
      result *= square;
  return result;
}

Wide product(Wide a, Wide b, int) {
  return static_cast<Wide>(static_cast<unsigned __int128>(a) * static_cast<unsigned __int128>(b));
}
Wide quotient(Wide a, Wide b, int) { return b == 0 ? 0 : a / b; }
Wide ceilQuotient(Wide a, Wide b, int) { return -floorDivide(-a, b); }
Wide remainder(Wide a, Wide b, int) { return b == 0 ? 0 : a % b; }
Wide greater(Wide a, Wide b, int) { return std::max(a, b); }
Wide lesser(Wide a, Wide b, int) { return std::min(a, b); }
Wide shiftRight(Wide a, Wide b, int bits) { return a >> (b < 0 || b > bits ? bits : b); }
Wide highProduct(Wide a, Wide b, int bits) { return product(a, b, bits) >> bits; }

enum Trait : uint8_t { kSigned = 0, kUnsigned = 1, kMonotonic = 2 };

struct IntegerFunction {
  std::string_view name;
  int traits;
  /// A function of one operand gets it twice.
  Wide (*function)(Wide a, Wide b, int bits);
  unsigned resultNumber = 0;
};

constexpr IntegerFunction kFunctions[]{
    {"arith.addi", kMonotonic, [](Wide a, Wide b, int) { return a + b; }},
    {"arith.subi", kMonotonic, [](Wide a, Wide b, int) { return a - b; }},
    {"arith.muli", kMonotonic, product},
    {"arith.divsi", kSigned, quotient},
    {"arith.divui", kUnsigned, quotient},
    {"arith.floordivsi", kSigned, [](Wide a, Wide b, int) { return floorDivide(a, b); }},
    {"arith.ceildivsi", kSigned, ceilQuotient},
    {"arith.ceildivui", kUnsigned, ceilQuotient},
    {"arith.remsi", kSigned, remainder},
    {"arith.remui", kUnsigned, remainder},
    {"arith.maxsi", kMonotonic, greater},
    {"arith.minsi", kMonotonic, lesser},
    {"arith.maxui", kUnsigned | kMonotonic, greater},
    {"arith.minui", kUnsigned | kMonotonic, lesser},
    {"arith.andi", kSigned, [](Wide a, Wide b, int) { return a & b; }},
    {"arith.ori", kSigned, [](Wide a, Wide b, int) { return a | b; }},
    {"arith.xori", kSigned, [](Wide a, Wide b, int) { return a ^ b; }},
    {"arith.shli", kUnsigned, [](Wide a, Wide b, int bits) { return b < bits ? a << b : 0; }},
    {"arith.shrsi", kSigned, shiftRight},
    {"arith.shrui", kUnsigned, shiftRight},
    {"arith.addui_extended", kUnsigned, [](Wide a, Wide b, int) { return a + b; }},
    {"arith.addui_extended", kUnsigned, [](Wide a, Wide b, int bits) { return (a + b) >> bits; },
     1},
    {"arith.mulsi_extended", kSigned, product},
    {"arith.mulsi_extended", kSigned, highProduct, 1},
    {"arith.mului_extended", kUnsigned, product},
    {"arith.mului_extended", kUnsigned, highProduct, 1},
    {"math.ipowi", kSigned, power},
    {"math.absi", kSigned, [](Wide a, Wide, int) { return a < 0 ? -a : a; }},
    {"math.ctpop", kUnsigned,
     [](Wide a, Wide, int) -> Wide { return std::popcount(static_cast<uint64_t>(a)); }},
    {"math.ctlz", kUnsigned,
     [](Wide a, Wide, int bits) -> Wide {
       return bits - std::bit_width(static_cast<uint64_t>(a));
     }},
    {"math.cttz", kUnsigned,
     [](Wide a, Wide, int bits) -> Wide {
       return std::min(bits, std::countr_zero(static_cast<uint64_t>(a)));
     }},
};

Integer evaluate(const IntegerFunction &row, const Integer &left, const Integer &right, int bits,
                 int resultBits) {
  const WideInteger a = WideInteger::of(left, bits, (row.traits & kUnsigned) != 0);
  const WideInteger b = WideInteger::of(right, bits, (row.traits & kUnsigned) != 0);
  const Wide value = row.function(a.value, b.value, bits);
  const int64_t wrapped = llvm::SignExtend64(static_cast<uint64_t>(value), resultBits);
  if (left.isExact() && right.isExact())
    return Integer::exactly(wrapped);
  const bool isMonotonic = (row.traits & kMonotonic) != 0;
  if (!isMonotonic && (a.high - a.low > 1 || b.high - b.low > 1))
    return Integer::anything(wrapped, resultBits);

  // The corners bound a monotonic function. For any other, they are now all the cases there are.
  WideInteger range =
      isMonotonic ? WideInteger{value, value, value} : WideInteger{wrapped, wrapped, wrapped};
  for (const Wide x : {a.low, a.high})
    for (const Wide y : {b.low, b.high}) {
      Wide corner = row.function(x, y, bits);
      if (!isMonotonic)
        corner = llvm::SignExtend64(static_cast<uint64_t>(corner), resultBits);
      range.low = std::min(range.low, corner);
      range.high = std::max(range.high, corner);
    }
  return range.wrapped(resultBits);
}

} // namespace

WideInteger WideInteger::of(const Integer &x, int bits, bool isUnsigned) {
  if (!isUnsigned || x.low >= 0)
    return {x.value, x.low, x.high};
  const Wide modulus = Wide{1} << bits;
  if (x.high < 0)
    return {x.value + modulus, x.low + modulus, x.high + modulus};
  return {x.value < 0 ? x.value + modulus : x.value, 0, modulus - 1};
}

Integer WideInteger::wrapped(int bits) const {
  const auto wrap = [&](Wide x) { return llvm::SignExtend64(static_cast<uint64_t>(x), bits); };
  const bool staysInOnePiece = Wide{wrap(high)} - wrap(low) == high - low;
  return staysInOnePiece ? Integer{wrap(value), wrap(low), wrap(high)}
                         : Integer::anything(wrap(value), bits);
}

RowOp integerOp(mlir::OpResult result) {
  mlir::Operation *op = result.getOwner();
  const auto *row = llvm::find_if(kFunctions, [&](const IntegerFunction &function) {
    return function.name == std::string_view(op->getName().getStringRef()) &&
           function.resultNumber == result.getResultNumber();
  });
  if (row == std::end(kFunctions))
    return {};
  const int bits = bitsOf(op->getOperand(0).getType());
  const int resultBits = bitsOf(result.getType());
  if (op->getNumOperands() == 1)
    return rowOp<1>([=](const Integer &x) { return evaluate(*row, x, x, bits, resultBits); });
  return rowOp<2>(
      [=](const Integer &a, const Integer &b) { return evaluate(*row, a, b, bits, resultBits); });
}

} // namespace tw::reference
