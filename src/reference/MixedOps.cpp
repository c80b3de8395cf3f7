// Casts, comparisons, selects and constants.
#include "graph/GraphDialect.h"
#include "reference/ScalarOps.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace tw::reference {
namespace {

/// A predicate is the set of the relations for which it holds.
enum Relation : uint8_t { kEqual = 1, kGreater = 2, kLess = 4, kUnordered = 8 };

template <typename Number>
int relationOf(Number a, Number b) {
  if (a == b)
    return kEqual;
  return a > b ? kGreater : (a < b ? kLess : kUnordered);
}

template <typename Interval>
int possibleRelations(const Interval &a, const Interval &b) {
  return (a.low <= b.high && b.low <= a.high ? kEqual : 0) | (a.high > b.low ? kGreater : 0) |
         (a.low < b.high ? kLess : 0);
}

Integer truth(int predicate, int actual, int possible) {
  return {(predicate & actual) != 0 ? -1 : 0, (predicate & possible) != 0 ? -1 : 0,
          (~predicate & possible) != 0 ? 0 : -1};
}

/// `excluded` holds relations that are known not to hold.
Integer compare(int predicate, const Real &a, const Real &b, int excluded = 0) {
  const int ordered = a.isNaN() || b.isNaN() ? 0 : possibleRelations(a, b) & ~excluded;
  return truth(predicate, relationOf(a.value, b.value),
               ordered | (a.maybeNaN || b.maybeNaN ? kUnordered : 0));
}

RowOp floatComparison(arith::CmpFOp op) {
  // In the order of CmpFPredicate: false, oeq, ogt, oge, olt, ole, one, ord, ueq, ..., une, uno,
  // true.
  static constexpr std::array kPredicates{0, 1, 2, 3, 4, 5, 6, 7, 9, 10, 11, 12, 13, 14, 8, 15};
  const int predicate = kPredicates[static_cast<size_t>(op.getPredicate())];
  const int excluded = op.getLhs() == op.getRhs() ? kLess | kGreater : 0;
  return rowOp<2>([=](const Real &a, const Real &b) { return compare(predicate, a, b, excluded); });
}

RowOp integerComparison(arith::CmpIOp op) {
  // In the order of CmpIPredicate: eq, ne, slt, sle, sgt, sge, ult, ule, ugt, uge.
  static constexpr std::array kPredicates{1, 6, 4, 5, 2, 3, 4, 5, 2, 3};
  const int predicate = kPredicates[static_cast<size_t>(op.getPredicate())];
  const bool isUnsigned = op.getPredicate() >= arith::CmpIPredicate::ult;
  const int bits = bitsOf(op.getLhs().getType());
  return rowOp<2>([=](const Integer &left, const Integer &right) {
    const WideInteger a = WideInteger::of(left, bits, isUnsigned);
    const WideInteger b = WideInteger::of(right, bits, isUnsigned);
    return truth(predicate, relationOf(a.value, b.value), possibleRelations(a, b));
  });
}

/// Whether the magnitude of a float is from `least` to `most`.
RowOp magnitudeTest(double least, double most) {
  return rowOp<1>([=](const Real &x) {
    const double nearest = x.contains(0) ? 0 : std::min(std::abs(x.low), std::abs(x.high));
    const double farthest = std::max(std::abs(x.low), std::abs(x.high));
    const bool holds = least <= std::abs(x.value) && std::abs(x.value) <= most;
    const bool mayHold = !x.isNaN() && least <= farthest && nearest <= most;
    const bool mustHold = !x.maybeNaN && least <= nearest && farthest <= most;
    return Integer{holds ? -1 : 0, mayHold ? -1 : 0, mustHold ? -1 : 0};
  });
}

RowOp selection(bool onFloats) {
  return rowOp<3>([=](const Integer &condition, const Cell &ifTrue, const Cell &ifFalse) {
    Cell chosen = condition.value != 0 ? ifTrue : ifFalse;
    if (condition.isExact())
      return chosen;
    const Cell &other = condition.value != 0 ? ifFalse : ifTrue;
    if (onFloats) {
      chosen.real.admit(other.real);
    } else {
      chosen.integer.low = std::min(chosen.integer.low, other.integer.low);
      chosen.integer.high = std::max(chosen.integer.high, other.integer.high);
    }
    return chosen;
  });
}

/// On its way to bf16, an integer may be rounded to f32 first.
RowOp integerToFloat(int bits, bool isUnsigned, const Format &format) {
  const auto convert = [=](__int128 x) {
    auto size = static_cast<uint64_t>(x < 0 ? -x : x);
    // Fold the bits that a double lacks into one, so that only the last rounding counts.
    constexpr uint64_t kLowBits = (1 << 11) - 1;
    if (!format.isDouble() && size >> 53 != 0)
      size = (size | ((size & kLowBits) + kLowBits)) & ~kLowBits;
    return format.round(x < 0 ? -static_cast<double>(size) : static_cast<double>(size));
  };
  return rowOp<1>([=](const Integer &integer) {
    const WideInteger x = WideInteger::of(integer, bits, isUnsigned);
    const auto throughF32 = [&](__int128 end) { return format.round(static_cast<float>(end)); };
    Real result{convert(x.value), convert(x.low), convert(x.high), false};
    if (!format.isDouble())
      result.admit({0, throughF32(x.low), throughF32(x.high), false});
    return result.in(format);
  });
}

/// Saturates, and takes NaN to 0.
RowOp floatToInteger(int bits, bool isUnsigned) {
  const __int128 least = isUnsigned ? 0 : -(__int128{1} << (bits - 1));
  const __int128 most = least + (__int128{1} << bits) - 1;
  const auto convert = [=](double x) {
    return std::isnan(x)
               ? 0
               : std::clamp(static_cast<__int128>(std::clamp(x, -0x1p65, 0x1p65)), least, most);
  };
  return rowOp<1>([=](const Real &x) {
    const double low = x.maybeNaN ? std::min(x.low, 0.0) : x.low;
    const double high = x.maybeNaN ? std::max(x.high, 0.0) : x.high;
    return WideInteger{convert(x.value), convert(low), convert(high)}.wrapped(bits);
  });
}

RowOp bitcast(ElementType from, ElementType to) {
  return rowOp<1>([=](const Cell &x) -> Cell {
    std::array<std::byte, sizeof(double)> bytes{};
    store(x, bytes.data(), from);
    const Cell y = load(bytes.data(), to);
    if (isFloat(from) ? x.real.isExact() && !x.real.isNaN() : x.integer.isExact())
      return y;
    if (isFloat(to))
      return Real::anything(y.real.value);
    return Integer::anything(y.integer.value, 8 * bytesOf(to));
  });
}

RowOp constant(Attribute attribute) {
  const auto repeat = [](Cell cell) { return rowOp<0>([=] { return cell; }); };
  if (auto integer = dyn_cast<IntegerAttr>(attribute))
    return repeat(Integer::exactly(integer.getValue().getSExtValue()));
  return repeat(Real::exactly(cast<FloatAttr>(attribute).getValueAsDouble()));
}

} // namespace

std::optional<ElementType> elementTypeOf(Type type) {
  if (type.isIndex())
    return ElementType::I64;
  for (size_t index = 0; index < kElementInfo.size(); ++index)
    if (graph::mlirTypeOf(static_cast<ElementType>(index), type.getContext()) == type)
      return static_cast<ElementType>(index);
  return std::nullopt;
}

RowOp mixedOp(OpResult result) {
  Operation *op = result.getOwner();
  const ElementType to = *elementTypeOf(result.getType());
  if (auto literal = dyn_cast<arith::ConstantOp>(op))
    return constant(literal.getValue());
  if (op->getNumOperands() == 0)
    return {};
  const ElementType from = *elementTypeOf(op->getOperand(0).getType());
  const int fromBits = bitsOf(op->getOperand(0).getType());
  const int toBits = bitsOf(result.getType());
  const bool isUnsigned =
      isa<arith::ExtUIOp, arith::IndexCastUIOp, arith::UIToFPOp, arith::FPToUIOp>(op);

  return llvm::TypeSwitch<Operation *, RowOp>(op)
      .Case(floatComparison)
      .Case(integerComparison)
      .Case([&](arith::SelectOp) { return selection(isFloat(to)); })
      .Case([&](arith::BitcastOp) { return bitcast(from, to); })
      .Case([](arith::ExtFOp) { return rowOp<1>(std::identity()); })
      .Case([&](arith::TruncFOp truncation) {
        if (truncation.getRoundingmode().value_or(arith::RoundingMode::to_nearest_even) !=
            arith::RoundingMode::to_nearest_even)
          return RowOp();
        return rowOp<1>([format = formatOf(to)](const Real &x) {
          return Real{format.round(x.value), format.round(x.low), format.round(x.high), x.maybeNaN}
              .in(format);
        });
      })
      .Case<arith::ExtSIOp, arith::ExtUIOp, arith::TruncIOp, arith::IndexCastOp,
            arith::IndexCastUIOp>([&](Operation *) {
        return rowOp<1>([=](const Integer &x) {
          return WideInteger::of(x, fromBits, isUnsigned).wrapped(toBits);
        });
      })
      .Case<arith::SIToFPOp, arith::UIToFPOp>(
          [&](Operation *) { return integerToFloat(fromBits, isUnsigned, formatOf(to)); })
      .Case<arith::FPToSIOp, arith::FPToUIOp>(
          [&](Operation *) { return floatToInteger(toBits, isUnsigned); })
      .Case([](math::IsNaNOp) {
        return rowOp<1>([](const Real &x) { return compare(kUnordered, x, x); });
      })
      .Case([](math::IsInfOp) { return magnitudeTest(kInfinity, kInfinity); })
      .Case([](math::IsFiniteOp) { return magnitudeTest(0, formatOf(ElementType::F64).largest); })
      .Case([&](math::IsNormalOp) {
        return magnitudeTest(formatOf(from).leastNormal, formatOf(ElementType::F64).largest);
      })
      .Default(RowOp());
}

} // namespace tw::reference
