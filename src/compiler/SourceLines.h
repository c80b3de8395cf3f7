// The lines of a user's files that a function came from, as its module holds them.
//
// A module has a table of them, and its kernels have indices into that. The cache's key says which
// ops share a line but not where that is, so a program that has only moved is still found. The
// module that is found then gets the table of the program at hand.
#pragma once

#include "runtime/Module.h"
#include "runtime/ModuleFormat_generated.h"

#include "mlir/IR/Operation.h"

#include <map>

namespace tw {

class SourceLines {
public:
  /// Those of all ops in `function`, in the order in which they first appear.
  explicit SourceLines(mlir::Operation *function);

  /// The index of each op's line. It is the same wherever the lines are.
  const std::string &pattern() const { return indexOfEachOp; }
  const std::vector<SourceLocation> &all() const { return lines; }

  /// Nothing for a place that none of the ops has.
  std::optional<uint32_t> indexOf(mlir::Location location) const;
  /// Of the ops in a kernel, but for its constants, which may have come from anywhere.
  std::vector<uint32_t> indicesOf(mlir::Operation *kernel) const;
  void store(format::FunctionT &function) const;

private:
  std::vector<SourceLocation> lines;
  std::map<std::pair<std::string, int>, uint32_t> indices;
  std::string indexOfEachOp;
};

void addLine(format::FunctionT &function, const SourceLocation &place);

/// A module from the cache, with the lines that each of its functions has now.
Result<runtime::Module> relocate(runtime::Module module, llvm::ArrayRef<SourceLines> present);

} // namespace tw
