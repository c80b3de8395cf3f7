// Applies a row of the function table: finds its type and its shape, and writes its loop nest.
#include "graph/builder/Emitter.h"
#include "graph/builder/Functions.h"
#include "graph/builder/Shapes.h"
#include "graph/builder/Types.h"

namespace tw::graph {
namespace {

/// The type that `function` computes in.
Result<ElementType> workingType(const Function &function, std::span<const Value> operands) {
  if (function.domain == Domain::Truth)
    return ElementType::Bool;
  TW_TRY(ElementType type, commonType(operands.subspan(function.domain == Domain::Choice ? 1 : 0)));
  const bool isBool = type == ElementType::Bool;
  const bool needsBits = function.domain == Domain::Bits || function.domain == Domain::Shift;
  if ((needsBits && isFloat(type)) || (function.domain == Domain::Number && isBool))
    return fail(ErrorKind::Type, "{} is not defined for {}", function.name, nameOf(type))
        .note("convert to an integer type with astype{}",
              isBool ? ", or use a logical function" : "");

  switch (function.domain) {
  case Domain::Arithmetic:
  case Domain::Shift:
    return isBool ? ElementType::I8 : type;
  case Domain::Float:
    return floatTypeFor(type);
  case Domain::Quotient:
    return isFloat(type) ? type : ElementType::F64;
  case Domain::Comparison:
    for (const Value operand : operands)
      if (!fitsIn(operand, type))
        return promoteTypes(type, operand.type());
    return type;
  default:
    return type;
  }
}

Status checkExponent(const Emitter &emitter, Value exponent, ElementType type) {
  const std::optional<llvm::APSInt> literal = integerLiteralOf(exponent);
  if (isFloat(type) || !literal || !literal->isNegative())
    return {};
  return emitter.error(ErrorKind::Type, "an integer cannot be raised to a negative power")
      .note("convert it to a float type with astype");
}

/// No type holds both a u64 and a signed integer. Gives the place of the signed one in such a pair.
std::optional<size_t> signedBesideU64(std::span<const Value> pair) {
  for (const size_t place : {0, 1})
    if (const ElementType type = pair[place].type();
        pair[1 - place].type() == ElementType::U64 && !isFloat(type) && !isUnsigned(type) &&
        type != ElementType::Bool && !pair[0].isWeak() && !pair[1].isWeak())
      return place;
  return std::nullopt;
}

/// A negative number compares with any u64 as 0 does with 1.
Result<Value> compareWithU64(Emitter &emitter, const Function &function,
                             std::span<const Value> pair, size_t withSign) {
  TW_TRY(const Shape shape, commonShape(emitter, function.name, shapesOf(pair)));
  std::vector<Operand> operands;
  for (const Value value : pair)
    operands.push_back({value, ElementType::U64, broadcastLoops(value.shape(), shape)});
  return emitter.map(shape, ElementType::Bool, operands, [&](std::span<const Expr> bits) {
    const Expr isNegative = bits[withSign].asSigned() < 0;
    return function.formula(std::array{select(isNegative, withSign, bits[0]),
                                       select(isNegative, 1 - withSign, bits[1])});
  });
}

Result<Value> applyFunction(Emitter &emitter, const Function &function,
                            std::span<const Value> values) {
  if (function.domain == Domain::Comparison)
    if (const std::optional<size_t> withSign = signedBesideU64(values))
      return compareWithU64(emitter, function, values, *withSign);
  TW_TRY(const ElementType type, emitter.located(workingType(function, values)));
  if (function.name == "pow")
    TW_CHECK(checkExponent(emitter, values[1], type));
  llvm::SmallVector<ElementType> types(values.size(), type);
  if (function.domain == Domain::Choice)
    types[0] = ElementType::Bool;
  for (auto [value, seenAs] : llvm::zip_equal(values, types))
    TW_CHECK(emitter.checkFits(value, seenAs));
  const ElementType resultType = function.givesBool ? ElementType::Bool : type;

  if (llvm::all_of(values, [](Value value) { return value.isWeak(); })) {
    llvm::SmallVector<Expr, 3> scalars;
    for (auto [value, seenAs] : llvm::zip_equal(values, types))
      scalars.push_back(emitter.scalar(value, seenAs));
    return emitter.wrap(function.formula(scalars).value(), resultType);
  }

  TW_TRY(const Shape shape, commonShape(emitter, function.name, shapesOf(values)));
  std::vector<Operand> operands;
  for (auto [value, seenAs] : llvm::zip_equal(values, types))
    operands.push_back({value, seenAs, broadcastLoops(value.shape(), shape)});
  return emitter.map(shape, resultType, operands, function.formula);
}

} // namespace

std::vector<ElementwiseFunction> elementwiseFunctions() {
  std::vector<ElementwiseFunction> functions;
  for (const Function &function : functionTable())
    functions.push_back({function.name, function.arity});
  return functions;
}

Result<Value> Builder::elementwise(std::string_view name, std::span<const Value> operands) {
  const auto function = std::ranges::find(functionTable(), name, &Function::name);
  if (function == functionTable().end())
    return emitter->error(ErrorKind::Unsupported, "there is no elementwise function '{}'", name);
  if (std::ssize(operands) != function->arity)
    return emitter->error(ErrorKind::Type, "{} takes {} operand(s), not {}", name, function->arity,
                          operands.size());
  return applyFunction(*emitter, *function, operands);
}

Result<Value> Builder::gelu(Value x) { return applyFunction(*emitter, kGelu, {&x, 1}); }

} // namespace tw::graph
