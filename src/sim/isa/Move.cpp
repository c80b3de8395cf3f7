// Moves between registers, and conversions of addresses.
#include "sim/isa/Lanewise.h"
#include "sim/isa/Opcodes.h"

namespace tw::sim {
namespace {

using enum Type;

bool isList(const Operand &operand) { return operand.kind == Operand::Kind::List; }

/// The two 64-bit rows of `{low, high}` or of a 128-bit register.
std::vector<Slot> wideHalves(Decoder &d, size_t index) {
  if (isList(d.operand(index)))
    return index == 0 ? d.results(index, B64, 2) : d.sources(index, B64, 2);
  const Slot whole = index == 0 ? d.result(index, B128) : d.source(index, B128);
  return {whole, whole + kWideRowBytes};
}

/// How many elements a list that makes up a value of that type has.
size_t elementCount(Decoder &d, const Operand &list, Type type) {
  const size_t count = list.elements.size();
  if (count == 1 || ((count == 2 || count == 4) && bitsOf(type) / count >= 8))
    return count;
  d.reject("cannot have {} elements", count);
  return 1;
}

void emitPack(Decoder &d, Type type) {
  const size_t count = elementCount(d, d.operand(1), type);
  const int bits = bitsOf(type) / int(count);
  const std::vector<Slot> parts = d.sources(1, count == 1 ? type : bitsType(bits), count);
  const Slot result = d.result(0, type);
  if (count == 1)
    return d.emit(copyRow(result, parts[0], type));
  if (count == 2)
    return packElements(d, result, parts[0], parts[1], bits);
  const Slot low = d.temporary(B32);
  const Slot high = d.temporary(B32);
  packElements(d, low, parts[0], parts[1], bits);
  packElements(d, high, parts[2], parts[3], bits);
  packElements(d, result, low, high, 2 * bits);
}

void emitUnpack(Decoder &d, Type type) {
  const size_t count = elementCount(d, d.operand(0), type);
  const int bits = bitsOf(type) / int(count);
  const Slot whole = d.source(1, type);
  for (int index = 0; const Slot part : d.results(0, count == 1 ? type : bitsType(bits), count))
    d.emit(count == 1 ? copyRow(part, whole, type)
                      : copyRow(part, extractElement(d, whole, type, bits, index++), B32));
}

void decodeMov(Decoder &d) {
  const Type type = d.type({B32, U32, S32, F32, B64, U64, S64, F64, B16, U16, S16, Pred, B128});
  if (type == B128) {
    const std::vector<Slot> from = wideHalves(d, 1);
    const std::vector<Slot> to = wideHalves(d, 0);
    d.emit(copyRow(to[0], from[0], B64));
    d.emit(copyRow(to[1], from[1], B64));
  } else if (isList(d.operand(1))) {
    emitPack(d, type);
  } else if (isList(d.operand(0))) {
    emitUnpack(d, type);
  } else {
    d.emit(copyRow(d.result(0, type), d.source(1, type), type));
  }
}

Space takeNamedSpace(Decoder &d) {
  const Space space = d.space();
  if (space == Space::Generic)
    d.reject("lacks a state space that the simulator knows");
  return space;
}

void decodeCvta(Decoder &d) {
  const bool leavesGeneric = d.take("to");
  const Address base = genericBase(takeNamedSpace(d));
  d.type({U64});
  compute(d, [change = leavesGeneric ? -base : base](Address x) { return x + change; });
}

void decodeIsspacep(Decoder &d) {
  compute(d, [space = takeNamedSpace(d)](Address x) { return spaceOfGeneric(x) == space; });
}

} // namespace

Opcodes moveOpcodes() {
  return {{"mov", decodeMov}, {"cvta", decodeCvta}, {"isspacep", decodeIsspacep}};
}

} // namespace tw::sim
