#include "sim/ptx/Ranking.h"

namespace tw::sim {
namespace {

/// The last unvisited successor in the text, or 0. What is visited first is ranked last, so this
/// puts a loop's exit after its body.
uint32_t nextToVisit(const Function &function, uint32_t index, const std::vector<bool> &visited) {
  const Step &step = function.steps[index];
  uint32_t last = step.fallsThrough && !visited[index + 1] ? index + 1 : 0;
  for (uint32_t target : std::span(function.targets).subspan(step.firstTarget, step.targetCount))
    if (!visited[target])
      last = std::max(last, target);
  return last;
}

} // namespace

void rankSteps(Function &function) {
  std::vector<bool> visited(function.steps.size());
  std::vector<uint32_t> stack{0};
  visited[0] = true;
  uint32_t rank = function.steps.size();
  while (!stack.empty()) {
    if (const uint32_t next = nextToVisit(function, stack.back(), visited)) {
      visited[next] = true;
      stack.push_back(next);
    } else {
      function.steps[stack.back()].rank = rank--;
      stack.pop_back();
    }
  }
}

} // namespace tw::sim
