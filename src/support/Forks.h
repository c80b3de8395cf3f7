// A forked child has only the thread that forked. A lock that another thread held then, be it ours,
// LLVM's, the loader's or the guard of a static variable, stays locked in it for ever. So work that
// takes such locks makes a fork wait:
//
//   const NoForks noForks;
//   compile(...);
//
// That work must not wait for the forking thread, which in Python holds the GIL.
#pragma once

namespace tw {

/// While one lives, a fork on another thread waits. They may be nested.
class NoForks {
public:
  NoForks();
  NoForks(const NoForks &) = delete;
  ~NoForks();

  /// Returns once no thread has one.
  static void awaitAll();
};

} // namespace tw
