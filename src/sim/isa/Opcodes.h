// The instructions that the simulator knows. To add one, write its decoding function (see
// ptx/Decoder.h) and list it at the end of the file that it belongs in.
#pragma once

#include "sim/ptx/Program.h"

namespace tw::sim {

class Decoder;

struct Opcode {
  std::string_view name;
  void (*decode)(Decoder &);
};

using Opcodes = std::vector<Opcode>;

const Opcodes &opcodes();
/// For "add.f32", the index of the entry that decodes it.
std::optional<uint8_t> findOpcode(std::string_view mnemonic);

/// The last step of each function.
Step implicitReturn(int line);

Opcodes integerOpcodes();
/// Some share their names with integer instructions; the type tells them apart.
Opcodes floatOpcodes();
Opcodes bitOpcodes();
Opcodes comparisonOpcodes();
Opcodes conversionOpcodes();
Opcodes moveOpcodes();
Opcodes memoryOpcodes();
Opcodes asyncCopyOpcodes();
Opcodes controlOpcodes();
Opcodes collectiveOpcodes();
Opcodes matrixOpcodes();
Opcodes matrixMoveOpcodes();
Opcodes mbarrierOpcodes();
Opcodes warpgroupOpcodes();
Opcodes tensorMapOpcodes();
Opcodes tensorMemoryOpcodes();

// These take over from the function for `cp`, `st`, `barrier` or `tcgen05`.
void decodeBulkCopy(Decoder &d);
void decodeAsyncStore(Decoder &d);
void decodeClusterBarrier(Decoder &d);
void decodeTensorProduct(Decoder &d, int blocks);

/// A call of vprintf, whose parameters and result are at these places among the locals.
void emitPrint(Decoder &d, Address format, Address values, Address result);

} // namespace tw::sim
