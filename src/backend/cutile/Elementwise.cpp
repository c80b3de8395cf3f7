#include "backend/cutile/Elementwise.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;

namespace tw::cutile {
namespace {

using namespace op;

const OpKind *counterpartOf(Operation *op) {
  static const llvm::StringMap<const OpKind *> kCounterparts{{"arith.addf", &kAddF},
                                                             {"arith.addi", &kAddI},
                                                             {"arith.andi", &kAndI},
                                                             {"arith.bitcast", &kBitcast},
                                                             {"arith.ceildivsi", &kCeilDivSI},
                                                             {"arith.ceildivui", &kCeilDivUI},
                                                             {"arith.cmpf", &kCmpF},
                                                             {"arith.cmpi", &kCmpI},
                                                             {"arith.divf", &kDivF},
                                                             {"arith.divsi", &kDivSI},
                                                             {"arith.divui", &kDivUI},
                                                             {"arith.extf", &kFToF},
                                                             {"arith.extsi", &kExtSI},
                                                             {"arith.extui", &kExtUI},
                                                             {"arith.floordivsi", &kFloorDivSI},
                                                             {"arith.fptosi", &kFToSI},
                                                             {"arith.fptoui", &kFToUI},
                                                             {"arith.index_cast", &kExtSI},
                                                             {"arith.index_castui", &kExtUI},
                                                             {"arith.maximumf", &kMaximum},
                                                             {"arith.maxnumf", &kMaxNumber},
                                                             {"arith.maxsi", &kMaxSI},
                                                             {"arith.maxui", &kMaxUI},
                                                             {"arith.minimumf", &kMinimum},
                                                             {"arith.minnumf", &kMinNumber},
                                                             {"arith.minsi", &kMinSI},
                                                             {"arith.minui", &kMinUI},
                                                             {"arith.mulf", &kMulF},
                                                             {"arith.muli", &kMulI},
                                                             {"arith.negf", &kNegF},
                                                             {"arith.ori", &kOrI},
                                                             {"arith.remf", &kRemF},
                                                             {"arith.remsi", &kRemSI},
                                                             {"arith.remui", &kRemUI},
                                                             {"arith.select", &kSelect},
                                                             {"arith.shli", &kShLI},
                                                             {"arith.shrsi", &kShRSI},
                                                             {"arith.shrui", &kShRUI},
                                                             {"arith.sitofp", &kSIToF},
                                                             {"arith.subf", &kSubF},
                                                             {"arith.subi", &kSubI},
                                                             {"arith.truncf", &kFToF},
                                                             {"arith.trunci", &kTruncI},
                                                             {"arith.uitofp", &kUIToF},
                                                             {"arith.xori", &kXOrI},
                                                             {"math.absf", &kAbsF},
                                                             {"math.absi", &kAbsI},
                                                             {"math.ceil", &kCeil},
                                                             {"math.cos", &kCos},
                                                             {"math.cosh", &kCosh},
                                                             {"math.exp", &kExp},
                                                             {"math.exp2", &kExp2},
                                                             {"math.floor", &kFloor},
                                                             {"math.fma", &kFma},
                                                             {"math.log", &kLog},
                                                             {"math.log2", &kLog2},
                                                             {"math.powf", &kPow},
                                                             {"math.rsqrt", &kRsqrt},
                                                             {"math.sin", &kSin},
                                                             {"math.sinh", &kSinh},
                                                             {"math.sqrt", &kSqrt},
                                                             {"math.tan", &kTan},
                                                             {"math.tanh", &kTanh}};
  auto power = dyn_cast<math::Exp2Op>(op);
  if (power && power.getFastmath() == arith::FastMathFlags::afn)
    return &kFlushingExp2;
  return kCounterparts.lookup(op->getName().getStringRef());
}

/// By the last two letters of its name in arith, such as "sle" or "une".
Option comparisonOf(StringRef predicate) {
  return llvm::StringSwitch<Option>(predicate.take_back(2))
      .Case("eq", kEqual)
      .Case("ne", kNotEqual)
      .Case("lt", kLess)
      .Case("le", kAtMost)
      .Case("gt", kGreater)
      .Default(kAtLeast);
}

std::vector<OpAttribute> optionsOf(Operation *op) {
  if (auto comparison = dyn_cast<arith::CmpIOp>(op)) {
    const StringRef name = stringifyEnum(comparison.getPredicate());
    return {comparisonOf(name), name.front() == 'u' ? kUnsigned : kSigned};
  }
  if (auto comparison = dyn_cast<arith::CmpFOp>(op)) {
    const StringRef name = stringifyEnum(comparison.getPredicate());
    return {comparisonOf(name), name.front() == 'u' ? kUnordered : kOrdered};
  }
  return {};
}

} // namespace

bool hasCounterpart(Operation *op) { return counterpartOf(op) != nullptr; }

Id emitElementwise(Emitter &emitter, Operation *op) {
  const ValueType result = emitter.convert(op->getResult(0).getType());
  const Ids operands = emitter.of(op->getOperands());
  if (isa<arith::IndexCastOp, arith::IndexCastUIOp>(op))
    return emitter.resize(operands.front(), result.element, isa<arith::IndexCastUIOp>(op));
  if (isa<arith::BitcastOp>(op))
    return emitter.cast(kBitcast, operands.front(), result.element);
  return emitter.emit(*counterpartOf(op), result, operands, optionsOf(op));
}

} // namespace tw::cutile
