#include "backend/nvidia/Ptx.h"

using namespace mlir;
using tw::simt::Address;

namespace tw::nvidia {
namespace {

std::string constraintOf(Type type) {
  if (type.isF32())
    return "f";
  const unsigned bits = type.getIntOrFloatBitWidth();
  return bits == 1 ? "b" : bits == 8 ? "c" : bits == 16 ? "h" : bits == 32 ? "r" : "l";
}

std::string list(ArrayRef<std::string> names) { return "{" + llvm::join(names, ", ") + "}"; }

} // namespace

std::string Ptx::add(std::string constraint) {
  constraints.push_back(std::move(constraint));
  return fmt::format("${}", constraints.size() - 1);
}

std::string Ptx::outputs(Type type, int64_t count) {
  resultTypes.assign(count, type);
  std::vector<std::string> names;
  names.reserve(count);
  while (std::ssize(names) < count)
    names.push_back(add("=" + constraintOf(type)));
  return list(names);
}

void Ptx::tie(ArrayRef<Value> values) {
  for (auto [output, value] : llvm::enumerate(values)) {
    operands.push_back(value);
    add(std::to_string(output));
  }
}

void Ptx::startOutputsAs(Value value) { tie(Pieces(resultTypes.size(), value)); }

std::string Ptx::updated(ArrayRef<Value> values) {
  std::string names = outputs(values.front().getType(), std::ssize(values));
  tie(values);
  return names;
}

std::string Ptx::input(Value value) {
  operands.push_back(value);
  return add(constraintOf(value.getType()));
}

std::string Ptx::inputs(ArrayRef<Value> values) {
  return list(llvm::map_to_vector(values, [&](Value value) { return input(value); }));
}

std::string Ptx::address(Address address) {
  if (!llvm::isInt<32>(address.offset))
    address = {arith::AddIOp::create(builder, address.base,
                                     arith::ConstantIntOp::create(builder, address.offset, 64))};
  return fmt::format("[{}+{}]", input(address.base), address.offset);
}

Pieces Ptx::emit(const std::string &text) {
  Type result = resultTypes.size() == 1 ? resultTypes.front() : Type();
  if (resultTypes.size() > 1)
    result = LLVM::LLVMStructType::getLiteral(builder.getContext(), resultTypes);
  auto call = LLVM::InlineAsmOp::create(
      builder, result, operands, text, llvm::join(constraints, ","),
      /*has_side_effects=*/true, /*is_align_stack=*/false, LLVM::TailCallKind::None, {}, {});
  if (resultTypes.size() <= 1)
    return call->getResults();
  Pieces results;
  for (int64_t index = 0; index < std::ssize(resultTypes); ++index)
    results.push_back(LLVM::ExtractValueOp::create(builder, call.getRes(), index));
  return results;
}

} // namespace tw::nvidia
