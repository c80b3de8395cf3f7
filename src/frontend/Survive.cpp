#include "frontend/Survive.h"

#include "llvm/Support/CrashRecoveryContext.h"
#include "llvm/Support/ErrorHandling.h"

#include <mutex>

namespace tw {
namespace {

thread_local std::string lastWords;

void onFatalError(void *, const char *reason, bool) {
  lastWords = llvm::StringRef(reason).split('\n').first;
  if (llvm::CrashRecoveryContext *recovery = llvm::CrashRecoveryContext::GetCurrent())
    recovery->HandleExit(1);
  fmt::print(stderr, "LLVM ERROR: {}\n", reason);
}

/// The handlers belong to the process, so they stay while any thread needs them.
class Handlers {
public:
  Handlers() {
    if (const std::scoped_lock lock(mutex); users++ == 0) {
      llvm::CrashRecoveryContext::Enable();
      llvm::install_fatal_error_handler(onFatalError);
    }
  }
  Handlers(const Handlers &) = delete;
  ~Handlers() {
    if (const std::scoped_lock lock(mutex); --users == 0) {
      llvm::CrashRecoveryContext::Disable();
      llvm::remove_fatal_error_handler();
    }
  }

private:
  static inline std::mutex mutex;
  static inline int users = 0;
};

} // namespace

Status survive(llvm::function_ref<void()> action) {
  const Handlers handlers;
  lastWords = "it faulted";
  if (llvm::CrashRecoveryContext().RunSafely(action))
    return {};
  return fail(ErrorKind::Unsupported, "{}", lastWords);
}

} // namespace tw
