#include "support/Forks.h"

#include <pthread.h>

#include <mutex>
#include <new>
#include <shared_mutex>

namespace tw {
namespace {

/// It prefers readers, so a thread that holds it can wait for helpers that take it too.
std::shared_mutex gate;
thread_local int depth = 0;

// A driver may fork in the middle of our own work. That fork cannot wait.
void closeGate() {
  if (depth == 0)
    gate.lock();
}

void openGate() {
  if (depth == 0)
    gate.unlock();
}

void renewGate() {
  new (&gate) std::shared_mutex;
  if (depth > 0)
    gate.lock_shared();
}

[[gnu::constructor]] void watchForks() { pthread_atfork(closeGate, openGate, renewGate); }

} // namespace

NoForks::NoForks() {
  if (depth++ == 0)
    gate.lock_shared();
}

NoForks::~NoForks() {
  if (--depth == 0)
    gate.unlock_shared();
}

void NoForks::awaitAll() { const std::scoped_lock lock(gate); }

} // namespace tw
