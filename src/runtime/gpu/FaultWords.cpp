#include "runtime/gpu/FaultWords.h"

namespace tw::runtime {

Result<std::byte *> FaultWords::addressOf(const Queue &queue, const std::string &message) {
  const std::scoped_lock lock(mutex);
  auto &known = words[queue];
  auto found = known.find(message);
  if (found == known.end()) {
    TW_TRY(Gpu::MappedWord word, gpu.allocateMappedWord());
    found = known.emplace(message, std::move(word)).first;
  }
  return found->second.onDevice;
}

bool FaultWords::isAnySet(const Queue &queue) {
  const std::scoped_lock lock(mutex);
  const auto found = words.find(queue);
  return found != words.end() && std::ranges::any_of(found->second, [](const auto &entry) {
           return entry.second.onHost->load() != 0;
         });
}

Status FaultWords::take(const Queue &queue) {
  const std::scoped_lock lock(mutex);
  Status status;
  if (const auto found = words.find(queue); found != words.end())
    for (const auto &[message, word] : found->second)
      if (word.onHost->load() != 0) {
        word.onHost->store(0);
        status = fail(ErrorKind::Index, "{}", message);
      }
  return status;
}

} // namespace tw::runtime
