#include "sim/ptx/Ranking.h"

namespace tw::sim {

void rankSteps(Function &function) {
  std::vector<bool> visited(function.steps.size());
  std::vector<std::pair<uint32_t, bool>> stack{{0, false}}; // a step, and whether it is being left
  uint32_t rank = function.steps.size();
  while (!stack.empty()) {
    const auto [index, isLeft] = stack.back();
    stack.pop_back();
    Step &step = function.steps[index];
    if (isLeft)
      step.rank = rank--;
    if (visited[index])
      continue;
    visited[index] = true;
    stack.emplace_back(index, true);
    const auto first = std::ssize(stack);
    if (step.fallsThrough)
      stack.emplace_back(index + 1, false);
    for (uint32_t target : std::span(function.targets).subspan(step.firstTarget, step.targetCount))
      stack.emplace_back(target, false);
    // The last in the text is visited first, and so ranked last: a loop's exit follows its body.
    std::sort(stack.begin() + first, stack.end());
  }
}

} // namespace tw::sim
