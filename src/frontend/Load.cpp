#include "frontend/Load.h"

#include "frontend/MlirFile.h"
#include "frontend/linalg/Import.h"
#include "support/Files.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;

namespace tw::frontend {

Result<Source> readSource(const std::filesystem::path &path, std::optional<Language> language) {
  TW_TRY(std::string text, readFile(path));
  if (!language && path.extension() != ".toy" && path.extension() != ".mlir")
    return fail(ErrorKind::Input, "the name ends in neither .toy nor .mlir")
        .at({.file = path.string()})
        .note("rename the file, or give its language with -x");
  return Source{path.string(), std::move(text),
                language.value_or(path.extension() == ".toy" ? Language::Toy : Language::Mlir)};
}

Result<std::vector<graph::Program>> loadPrograms(const Source &source, const LoadOptions &options) {
  const std::shared_ptr<MLIRContext> context = graph::createContext();
  TW_TRY(const auto module, parseMlir(source, context.get()));
  return importLinalg(*module, options.entry, context);
}

} // namespace tw::frontend
