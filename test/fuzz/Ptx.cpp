// PTX, as far as its decoded and linked kernel `k`. Nothing is run.
#include "Fuzzer.h"
#include "sim/Simulator.h"

void tw::fuzz(std::string_view input) {
  sim::DeviceMemory memory;
  const auto module = sim::Module::load(std::string(input), "input.ptx", memory);
  if (isAccepted(module))
    isAccepted((*module)->kernel("k"));
}
