#include "target/Target.h"

int main() {
  const auto chip = tw::hostCpuChip();
  fmt::print("{}\n", chip ? std::string((*chip)->name) : chip.error().str());
}
