#include "sim/isa/Opcodes.h"

#include <unordered_map>

namespace tw::sim {

const Opcodes &opcodes() {
  static const Opcodes all = [] {
    Opcodes joined;
    for (const auto group :
         {integerOpcodes, floatOpcodes, bitOpcodes, comparisonOpcodes, conversionOpcodes,
          moveOpcodes, memoryOpcodes, asyncCopyOpcodes, controlOpcodes, collectiveOpcodes,
          matrixOpcodes, matrixMoveOpcodes, mbarrierOpcodes, warpgroupOpcodes, tensorMapOpcodes,
          tensorMemoryOpcodes})
      for (const Opcode &opcode : group())
        joined.push_back(opcode);
    return joined;
  }();
  return all;
}

std::optional<uint8_t> findOpcode(std::string_view mnemonic) {
  struct Indices {
    uint8_t forIntegers;
    uint8_t forFloats;
  };
  static const auto byName = [] {
    std::unordered_map<std::string_view, Indices> indices;
    for (uint8_t index = 0; const Opcode &opcode : opcodes()) {
      indices.try_emplace(opcode.name, Indices{index, index}).first->second.forFloats = index;
      ++index;
    }
    return indices;
  }();

  const auto found = byName.find(mnemonic.substr(0, mnemonic.find('.')));
  if (found == byName.end())
    return std::nullopt;
  const auto [forIntegers, forFloats] = found->second;
  const bool namesFloat = mnemonic.find(".f") != std::string_view::npos ||
                          mnemonic.find(".bf16") != std::string_view::npos;
  return namesFloat ? forFloats : forIntegers;
}

} // namespace tw::sim
