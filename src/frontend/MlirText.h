// What is found out about MLIR text before MLIR's own parser sees it.
#pragma once

#include "support/Error.h"

#include "llvm/ADT/StringRef.h"

namespace tw::frontend {

/// Splits MLIR text into words, strings with their quotes, arrows and single marks. The token at
/// the end is empty.
class Tokens {
public:
  explicit Tokens(llvm::StringRef text) : rest(text) {}

  llvm::StringRef peek();
  llvm::StringRef next();
  bool take(llvm::StringRef token) { return peek() == token && !next().empty(); }
  const char *place() const { return rest.data(); }

private:
  llvm::StringRef rest;
};

/// A name without its quotes, and with the bytes that MLIR prints as \C3 restored.
std::string unquoted(llvm::StringRef token);

/// Names go into JSON, C strings and Python, so they have to be UTF-8 with no zero byte.
Status checkName(llvm::StringRef name);

/// Refuses text on which MLIR would run out of stack, time or memory.
Status checkLimits(llvm::StringRef text, const std::string &fileName);

} // namespace tw::frontend
