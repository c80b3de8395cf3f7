#include "sim/ptx/Program.h"

#include <algorithm>
#include <set>
#include <sstream>

namespace tw::sim {
namespace {

/// Unused bytes before each shared variable, so that an overrun does not land in its neighbour.
/// They span all banks a whole number of times.
constexpr uint64_t kSharedGap = 1024;
constexpr size_t kLongestList = 64;

std::string_view lineOf(std::string_view text, int line) {
  while (--line > 0)
    text.remove_prefix(text.find('\n') + 1);
  return text.substr(0, text.find('\n'));
}

std::vector<const Function *> functionsReachedFrom(const Function &entry, const Program &program) {
  std::vector<const Function *> reached{&entry};
  std::set<const Function *> seen;
  const auto reach = [&](const Function *callee) {
    if (!callee->isKernel && seen.insert(callee).second)
      reached.push_back(callee);
  };
  bool callsAny = false;
  for (size_t next = 0; next < reached.size() && !callsAny; ++next) {
    callsAny = reached[next]->callsThroughPointers;
    std::ranges::for_each(reached[next]->callees, reach);
  }
  if (callsAny)
    for (const Function &any : program.functions)
      reach(&any);
  return reached;
}

} // namespace

int64_t Kernel::staticSharedBytes() const {
  int64_t total = 0;
  for (const Extent &variable : staticShared)
    total += variable.size;
  return total;
}

SourceLocation Program::locate(int line) const {
  return {name, line, int(lineOf(text, line).find_first_not_of(" \t")) + 1};
}

std::string Program::quote(int line) const {
  std::istringstream words{std::string(lineOf(text, line))};
  std::string quoted;
  for (std::string word; words >> word;)
    quoted += (quoted.empty() ? "" : " ") + word;
  // A list of a hundred registers says nothing.
  if (const size_t end = quoted.find('}'); end != std::string::npos)
    if (const size_t comma = quoted.find(',', quoted.find('{'));
        comma < end && end - comma > kLongestList)
      quoted.replace(comma, end - comma, ", ...");
  return quoted;
}

void Program::link(Kernel &kernel) const {
  std::set<size_t> reached;
  for (const Function *function : functionsReachedFrom(*kernel.entry, *this)) {
    reached.insert(function->sharedVariables.begin(), function->sharedVariables.end());
    kernel.hasAsyncActors |= function->hasAsyncActors;
  }
  kernel.sharedAddresses.resize(sharedVariables.size());
  uint64_t end = 0;
  uint64_t dynamicAlignment = 16;
  for (size_t index : reached) {
    const SharedVariable &variable = sharedVariables[index];
    if (variable.isDynamic) {
      kernel.hasDynamicShared = true;
      dynamicAlignment = std::max(dynamicAlignment, variable.alignment);
      continue;
    }
    kernel.sharedAddresses[index] = alignUp(end + kSharedGap, variable.alignment);
    kernel.staticShared.push_back({kernel.sharedAddresses[index], variable.size, variable.name});
    end = kernel.staticShared.back().end();
  }
  kernel.dynamicSharedStart = alignUp(end + kSharedGap, dynamicAlignment);
  for (size_t index : reached)
    if (sharedVariables[index].isDynamic)
      kernel.sharedAddresses[index] = kernel.dynamicSharedStart;
}

} // namespace tw::sim
