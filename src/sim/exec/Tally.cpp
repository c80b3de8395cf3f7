#include "sim/exec/Tally.h"

#include "sim/isa/Opcodes.h"

namespace tw::sim {

void Tally::addTo(Counters &counters) const {
  counters["global_load_bytes"] += loads.globalBytes;
  counters["global_load_sectors"] += loads.globalSectors;
  counters["global_store_bytes"] += stores.globalBytes;
  counters["global_store_sectors"] += stores.globalSectors;
  counters["shared_load_bytes"] += loads.sharedBytes;
  counters["shared_store_bytes"] += stores.sharedBytes;
  counters["shared_bank_conflicts"] += bankConflicts;
  for (size_t opcode = 0; opcode < opcodes().size(); ++opcode)
    if (instructions[opcode] > 0) {
      counters["instructions"] += instructions[opcode];
      counters["instructions." + std::string(opcodes()[opcode].name)] += instructions[opcode];
    }
}

} // namespace tw::sim
