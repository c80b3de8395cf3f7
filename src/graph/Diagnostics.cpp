#include "graph/Diagnostics.h"

#include <thread>

using namespace mlir;

namespace tw {

SourceLocation sourceLocationOf(Location loc) {
  auto place = loc->findInstanceOf<FileLineColRange>();
  if (!place)
    return {};
  return {place.getFilename().str(), static_cast<int>(place.getStartLine()),
          static_cast<int>(place.getStartColumn())};
}

Status captureDiagnostics(MLIRContext *context, ErrorKind kind,
                          llvm::function_ref<LogicalResult()> action) {
  std::optional<Error> first;
  const std::thread::id self = std::this_thread::get_id();
  const ScopedDiagnosticHandler handler(context, [&](Diagnostic &diagnostic) {
    if (std::this_thread::get_id() != self) // It has a handler of its own.
      return failure();
    if (first || diagnostic.getSeverity() != DiagnosticSeverity::Error)
      return success();
    first = Error{kind, diagnostic.str(), sourceLocationOf(diagnostic.getLocation())};
    for (const Diagnostic &note : diagnostic.getNotes())
      first->notes.push_back(note.str());
    return success();
  });
  if (succeeded(action()))
    return {};
  return Failure(first.value_or(Error{ErrorKind::Internal, "a step failed without saying why"}));
}

} // namespace tw
