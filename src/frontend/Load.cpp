#include "frontend/Load.h"

#include "frontend/MlirFile.h"
#include "frontend/MlirText.h"
#include "frontend/linalg/Import.h"
#include "frontend/onnx/Import.h"
#include "frontend/toy/Generator.h"
#include "frontend/toy/Lowering.h"
#include "frontend/toy/Parser.h"
#include "frontend/toy/Passes.h"
#include "graph/Diagnostics.h"
#include "graph/GraphDialect.h"
#include "support/Text.h"

using namespace mlir;

namespace tw::frontend {
namespace {

/// A file in any language, as MLIR.
struct Parsed {
  std::shared_ptr<MLIRContext> context = graph::createContext();
  OwningOpRef<ModuleOp> module;
  bool isToy = true;
};

Result<Parsed> parse(const Source &source, const LoadOptions &options) {
  Parsed parsed;
  DialectRegistry registry;
  registry.insert<toy::ToyDialect>();
  parsed.context->appendDialectRegistry(registry);
  if (source.language == Language::Mlir) {
    TW_TRY(parsed.module, parseMlir(source, parsed.context.get()));
    parsed.isToy = parsed.context->getLoadedDialect<toy::ToyDialect>() != nullptr;
    return parsed;
  }
  const ElementType numberType = options.toyType.value_or(ElementType::F64);
  if (!isFloat(numberType))
    return fail(ErrorKind::Type, "Toy's numbers are floats, not {}", nameOf(numberType));
  parsed.context->loadDialect<toy::ToyDialect>();
  TW_TRY(const toy::ast::File file, toy::parse(textOf(source), source.name));
  TW_TRY(parsed.module,
         toy::generate(file, cast<FloatType>(graph::mlirTypeOf(numberType, parsed.context.get()))));
  return parsed;
}

std::vector<graph::Program> alone(graph::Program program) {
  std::vector<graph::Program> programs;
  programs.push_back(std::move(program));
  return programs;
}

Failure lacksStage(const Source &source, std::string_view what) {
  return fail(ErrorKind::Input, "only {}", what)
      .at({.file = source.name})
      .note("'graph' is the first stage that every program has");
}

} // namespace

bool hasExtension(const std::filesystem::path &path, std::string_view extension) {
  return StringRef(path.native()).ends_with_insensitive(extension);
}

Result<Source> readSource(const std::filesystem::path &path, std::optional<Language> language) {
  const bool isOnnx = language ? language == Language::Onnx : hasExtension(path, ".onnx");
  if (std::error_code unknown; isOnnx && !std::filesystem::is_fifo(path, unknown))
    return Source{.name = path.string(), .language = Language::Onnx, .path = path};
  TW_TRY(std::string text, readTextFile(path));
  if (isOnnx)
    return Source{path.string(), std::move(text), Language::Onnx};
  if (!language && !hasExtension(path, ".toy") && !hasExtension(path, ".mlir"))
    return fail(ErrorKind::Input, "the name ends in none of .toy, .mlir and .onnx")
        .at({.file = path.string()})
        .note("rename the file, or give its language with -x");
  return Source{path.string(), std::move(text),
                language.value_or(hasExtension(path, ".toy") ? Language::Toy : Language::Mlir)};
}

bool holdsGpuModules(const Source &source) {
  const auto mentionsOne = [](StringRef text) {
    return text.contains("gpu.module") || text.contains("gpu.launch");
  };
  if (source.language != Language::Mlir || !mentionsOne(source.text))
    return false;
  Tokens tokens(source.text);
  for (StringRef token; !(token = tokens.next()).empty();)
    if (token == "@" || token == "%")
      tokens.next();
    else if (mentionsOne(token) && (!token.starts_with('"') || tokens.peek() == "("))
      return true;
  return false;
}

Result<std::vector<graph::Program>> loadPrograms(const Source &source, const LoadOptions &options) {
  if (holdsGpuModules(source))
    return fail(ErrorKind::Input, "this needs a tensor program, and the file holds gpu.modules")
        .at({.file = source.name});
  if (source.language == Language::Onnx)
    return onnx::importModel(source, options).map(alone);
  TW_TRY(const Parsed parsed, parse(source, options));
  if (!parsed.isToy && options.toyType)
    return fail(ErrorKind::Input, "the type of Toy's numbers is set, but this is not Toy")
        .at({.file = source.name});
  if (!parsed.isToy)
    return importLinalg(*parsed.module, options.entry, parsed.context);
  TW_TRY(const toy::FuncOp entry, toy::specialize(*parsed.module, options.entry));
  return toy::lowerToGraph(entry, options.toyType, parsed.context).map(alone);
}

Result<std::string> emitAst(const Source &source) {
  if (source.language != Language::Toy)
    return lacksStage(source, "Toy source has the stage 'ast'");
  return toy::parse(textOf(source), source.name).map(toy::ast::dump);
}

Result<std::string> emitToyDialect(const Source &source, const LoadOptions &options,
                                   bool optimize) {
  if (source.language == Language::Onnx)
    return lacksStage(source, "Toy programs have the stage 'toy'");
  TW_TRY(const Parsed parsed, parse(source, options));
  if (!parsed.isToy)
    return lacksStage(source, "Toy programs have the stage 'toy'");
  if (optimize)
    TW_CHECK(toy::specialize(*parsed.module, options.entry));
  return printed(*parsed.module) + "\n";
}

} // namespace tw::frontend
