#include "backend/simt/Thread.h"

#include <map>

using namespace mlir;

namespace tw::simt {
namespace {

Value bitcast(CodeBuilder &builder, Value value, Type type) {
  return value.getType() == type ? value : LLVM::BitcastOp::create(builder, type, value);
}

/// LLVM knows no floats of 8 bits, and a bool takes a byte.
Type storedTypeOf(Type type) {
  return bytesOf(type) == 1 ? IntegerType::get(type.getContext(), 8) : type;
}

/// Between a type and the one that it is stored as.
Value recast(const Thread &thread, Value element, Type type) {
  if (element.getType().isFloat(8) || type.isFloat(8))
    return thread.builder.createOrFold<arith::BitcastOp>(type, element);
  return thread.resize(element, type);
}

} // namespace

int64_t bytesOf(Type elementType) { return ceilDiv(elementType.getIntOrFloatBitWidth(), 8); }

Value Thread::constant(int64_t value, Type type) const {
  return arith::ConstantOp::create(builder, builder.getIntegerAttr(type, value));
}

Value Thread::resize(Value integer, Type type) const {
  if (integer.getType() == type)
    return integer;
  if (integer.getType().getIntOrFloatBitWidth() > type.getIntOrFloatBitWidth())
    return builder.createOrFold<arith::TruncIOp>(type, integer);
  return builder.createOrFold<arith::ExtUIOp>(type, integer);
}

Value Thread::both(Value a, Value b) const {
  if (!a || !b)
    return a ? a : b;
  return builder.createOrFold<arith::AndIOp>(a, b);
}

Value Thread::xorOfBits(ArrayRef<int64_t> terms) const {
  // All bits that move by the same distance take one mask and one shift.
  std::map<int, int64_t> bitsByShift;
  for (auto [from, term] : llvm::enumerate(terms))
    for (int to = 0; term >> to != 0; ++to)
      if ((term >> to & 1) != 0)
        bitsByShift[to - static_cast<int>(from)] |= int64_t{1} << from;

  Value result = i32(0);
  for (const auto [shift, bits] : bitsByShift) {
    Value part = arith::AndIOp::create(builder, id, i32(bits));
    part = shift < 0 ? builder.createOrFold<arith::ShRUIOp>(part, i32(-shift))
                     : builder.createOrFold<arith::ShLIOp>(part, i32(shift));
    result = builder.createOrFold<arith::XOrIOp>(part, result);
  }
  return result;
}

Value Thread::coordinate(const Layout &layout, int dim) const {
  return xorOfBits(llvm::map_to_vector(
      layout.threads, [&](Digit digit) { return digit.dim == dim ? digit.step : 0; }));
}

Value Thread::isFirstReplica(uint32_t replicatedBits) const {
  if (replicatedBits == 0)
    return {};
  const Value replica = arith::AndIOp::create(builder, id, i32(replicatedBits));
  return arith::CmpIOp::create(builder, arith::CmpIPredicate::eq, replica, i32(0));
}

Type Thread::wordType(Type elementType, int64_t count) const {
  const int64_t bytes = bytesOf(elementType);
  return builder.getIntegerType(8 * std::max(bytes, std::min<int64_t>(4, count * bytes)));
}

Words Thread::pack(ArrayRef<Value> elements) const {
  const Type stored = storedTypeOf(elements.front().getType());
  const Type type = wordType(stored, std::ssize(elements));
  const int64_t perWord = bytesOf(type) / bytesOf(stored);
  Words words;
  for (; !elements.empty(); elements = elements.drop_front(perWord)) {
    Value word = recast(*this, elements.front(), stored);
    if (perWord > 1) {
      word = LLVM::PoisonOp::create(builder, VectorType::get(perWord, stored));
      for (int64_t at = 0; at < perWord; ++at)
        word = LLVM::InsertElementOp::create(builder, word, recast(*this, elements[at], stored),
                                             i32(at));
    }
    words.push_back(bitcast(builder, word, type));
  }
  return words;
}

Pieces Thread::unpack(ArrayRef<Value> words, Type elementType) const {
  const Type stored = storedTypeOf(elementType);
  const int64_t perWord = bytesOf(words.front().getType()) / bytesOf(stored);
  Pieces elements;
  for (const Value word : words) {
    const Value cast =
        bitcast(builder, word, perWord == 1 ? stored : VectorType::get(perWord, stored));
    for (int64_t at = 0; at < perWord; ++at)
      elements.push_back(recast(
          *this, perWord == 1 ? cast : LLVM::ExtractElementOp::create(builder, cast, i32(at)),
          elementType));
  }
  return elements;
}

Value Thread::shuffleXor(Value element, int laneBits) const {
  const Value word = pack(element).front();
  const Type type = word.getType();
  auto shuffle = [&](Value part) {
    return resize(vendor.shuffleXor(builder, resize(part, builder.getI32Type()), laneBits), type);
  };
  Value result = shuffle(word);
  if (type.isInteger(64)) {
    const Value high = shuffle(arith::ShRUIOp::create(builder, word, i64(32)));
    result = arith::OrIOp::create(builder, result, arith::ShLIOp::create(builder, high, i64(32)));
  }
  return unpack(result, element.getType()).front();
}

} // namespace tw::simt
