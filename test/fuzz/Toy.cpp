// Toy, from its text to a graph.
#include "Fuzzer.h"
#include "frontend/Load.h"

void tw::fuzz(std::string_view input) {
  const frontend::Source source{"input.toy", std::string(input), frontend::Language::Toy};
  if (isAccepted(frontend::emitAst(source)))
    isAccepted(frontend::loadPrograms(source));
}
