#include "frontend/MlirFile.h"

#include "frontend/MlirText.h"
#include "frontend/Survive.h"
#include "frontend/linalg/ScheduleText.h"
#include "frontend/linalg/Schedules.h"
#include "graph/Diagnostics.h"

#include "mlir/AsmParser/AsmParser.h"
#include "mlir/AsmParser/AsmParserState.h"
#include "mlir/IR/AsmState.h"
#include "mlir/IR/Verifier.h"
#include "llvm/Support/SourceMgr.h"

using namespace mlir;

namespace tw::frontend {
namespace {

Location locate(const llvm::SourceMgr &file, const char *place, StringAttr fileName) {
  // getLineAndColumn would search the line for its start, and lines can be long.
  const auto &buffer = file.getBufferInfo(file.getMainFileID());
  const unsigned line = buffer.getLineNumber(place);
  return FileLineColLoc::get(fileName, line, place - buffer.getPointerForLineNumber(line) + 1);
}

void relocate(const AsmParserState &state, const llvm::SourceMgr &file, StringAttr fileName) {
  for (const auto &definition : state.getOpDefs())
    definition.op->setLoc(locate(file, definition.loc.Start.getPointer(), fileName));
  for (const auto &definition : state.getBlockDefs())
    for (auto [argument, name] :
         llvm::zip(definition.block->getArguments(), definition.arguments)) {
      if (!name.loc.isValid())
        continue;
      const char *percent = name.loc.Start.getPointer();
      const StringRef spelling(percent + 1, name.loc.End.getPointer() - percent - 1);
      argument.setLoc(NameLoc::get(StringAttr::get(fileName.getContext(), spelling),
                                   locate(file, percent, fileName)));
    }
}

/// The first linalg op after all that has been parsed.
const char *findUnfinishedLinalgOp(const AsmParserState &state, StringRef text) {
  const char *reached = text.begin();
  for (const auto &definition : state.getOpDefs())
    reached = std::max(reached, definition.scopeLoc.End.getPointer());
  for (const auto &definition : state.getBlockDefs())
    reached = std::max(reached, definition.definition.loc.Start.getPointer());
  const size_t found = text.find("linalg.", reached - text.begin());
  return found == StringRef::npos ? reached : text.begin() + found;
}

/// MLIR builds a named linalg op's body while it parses the op, before anything can verify it, and
/// faults on some wrong operands, such as unranked ones. That fault is caught here.
LogicalResult parseSafely(const llvm::SourceMgr &file, StringAttr fileName, Block *block,
                          AsmParserState &state) {
  const ParserConfig config(fileName.getContext(), /*verifyAfterParse=*/false);
  LogicalResult result = failure();
  if (survive([&] { result = parseAsmSourceFile(file, block, config, &state); }))
    return result;
  const StringRef text = file.getMemoryBuffer(file.getMainFileID())->getBuffer();
  return emitError(locate(file, findUnfinishedLinalgOp(state, text), fileName),
                   "MLIR cannot build this op: check that its operands have ranks, and element "
                   "types that it can work on");
}

/// MLIR answers an op of a dialect that we lack with advice on registering dialects.
Error reword(Error error) {
  const StringRef op = StringRef(error.message).split("not found for custom op ").second.trim();
  if (op.empty())
    return error;
  return {ErrorKind::Unsupported, fmt::format("the op {} is not supported", op.str()),
          error.location};
}

} // namespace

std::string_view textOf(const Source &source) {
  constexpr std::string_view kMark = "\xEF\xBB\xBF";
  return std::string_view(source.text).substr(source.text.starts_with(kMark) ? kMark.size() : 0);
}

Result<OwningOpRef<ModuleOp>> parseMlir(const Source &source, MLIRContext *context) {
  std::string text(textOf(source));
  TW_TRY(const std::vector<Entry> schedules, cutSchedules(text, source.name));
  TW_CHECK(checkLimits(text, source.name));
  const auto fileName = StringAttr::get(context, source.name);
  llvm::SourceMgr file;
  file.AddNewSourceBuffer(llvm::MemoryBuffer::getMemBuffer(text, source.name), SMLoc());

  OwningOpRef<ModuleOp> module = ModuleOp::create(FileLineColLoc::get(fileName, 1, 1));
  AsmParserState state;
  TW_CHECK(captureDiagnostics(context, ErrorKind::Input, [&] {
             return parseSafely(file, fileName, module->getBody(), state);
           }).map_error(reword));
  relocate(state, file, fileName);
  if (llvm::hasSingleElement(*module->getBody()))
    if (auto written = dyn_cast<ModuleOp>(module->getBody()->front())) {
      written->remove();
      module = written;
    }
  TW_CHECK(captureDiagnostics(context, ErrorKind::Input, [&] { return verify(*module); }));
  TW_CHECK(attachSchedules(*module, schedules));
  return module;
}

} // namespace tw::frontend
