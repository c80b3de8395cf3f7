#include "graph/KernelDialect.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

#include "graph/KernelDialect.cpp.inc"
#include "graph/KernelEnums.cpp.inc"
#define GET_OP_CLASSES
#include "graph/KernelOps.cpp.inc"

namespace tw::kernel {
namespace {

struct CombinerOps {
  Combiner combiner;
  StringRef onFloats;
  StringRef onIntegers;
};

constexpr std::array<CombinerOps, 12> kCombinerOps{{
    {Combiner::Add, "arith.addf", "arith.addi"},
    {Combiner::Mul, "arith.mulf", "arith.muli"},
    {Combiner::Max, "arith.maximumf", "arith.maxsi"},
    {Combiner::Min, "arith.minimumf", "arith.minsi"},
    {Combiner::MaxUnsigned, "", "arith.maxui"},
    {Combiner::MinUnsigned, "", "arith.minui"},
    {Combiner::MaxNumber, "arith.maxnumf", ""},
    {Combiner::MinNumber, "arith.minnumf", ""},
    {Combiner::And, "", "arith.andi"},
    {Combiner::Or, "", "arith.ori"},
    {Combiner::Xor, "", "arith.xori"},
    {Combiner::MaxAny, "arith.maxnumf", ""},
}};

APFloat floatIdentity(Combiner combiner, const llvm::fltSemantics &format) {
  switch (combiner) {
  case Combiner::Add:
    return APFloat::getZero(format);
  case Combiner::Mul:
    return APFloat::getOne(format);
  case Combiner::Max:
  case Combiner::MaxAny:
  case Combiner::Min:
    return APFloat::getInf(format, /*Negative=*/combiner != Combiner::Min);
  default:
    return APFloat::getNaN(format);
  }
}

APInt integerIdentity(Combiner combiner, unsigned bits) {
  switch (combiner) {
  case Combiner::Mul:
    return {bits, 1};
  case Combiner::Max:
    return APInt::getSignedMinValue(bits);
  case Combiner::Min:
    return APInt::getSignedMaxValue(bits);
  case Combiner::MinUnsigned:
  case Combiner::And:
    return APInt::getAllOnes(bits);
  default:
    return APInt::getZero(bits);
  }
}

} // namespace

void KernelDialect::initialize() {
  addOperations<
#define GET_OP_LIST
#include "graph/KernelOps.cpp.inc"
      >();
}

std::optional<Combiner> combinerOf(Operation *op) {
  const StringRef name = op->getName().getStringRef();
  for (const CombinerOps &entry : kCombinerOps)
    if (name == entry.onFloats || name == entry.onIntegers)
      return entry.combiner;
  return std::nullopt;
}

Value combine(OpBuilder &builder, Location loc, Combiner combiner, Value a, Value b) {
  const CombinerOps &entry = kCombinerOps[static_cast<size_t>(combiner)];
  const bool isFloat = isa<FloatType>(getElementTypeOrSelf(a));
  const StringAttr name = builder.getStringAttr(isFloat ? entry.onFloats : entry.onIntegers);
  Operation *joined = builder.create(loc, name, {a, b}, a.getType());
  // Which of two zeros is the greater is left open, as in NumPy.
  if (isa<arith::MaximumFOp, arith::MinimumFOp>(joined))
    joined->setAttr("fastmath",
                    builder.getAttr<arith::FastMathFlagsAttr>(arith::FastMathFlags::nsz));
  if (combiner == Combiner::MaxAny)
    joined->setAttr(kEitherIfNanAttr, builder.getUnitAttr());
  return joined->getResult(0);
}

TypedAttr identityOf(Combiner combiner, Type elementType) {
  if (auto floatType = dyn_cast<FloatType>(elementType))
    return FloatAttr::get(floatType, floatIdentity(combiner, floatType.getFloatSemantics()));
  return IntegerAttr::get(elementType,
                          integerIdentity(combiner, elementType.getIntOrFloatBitWidth()));
}

} // namespace tw::kernel
