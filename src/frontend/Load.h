// From a user's file to graphs, whatever its language. This header needs no MLIR.
//
//   TW_TRY(Source source, readSource("dense.mlir"));
//   TW_TRY(std::vector<graph::Program> programs, loadPrograms(source));
#pragma once

#include "graph/Program.h"
#include "support/Error.h"

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace tw::frontend {

/// MLIR holds either linalg or the Toy dialect.
enum class Language { Toy, Mlir, Onnx };

struct Source {
  std::string name; // as errors show it
  std::string text;
  Language language = Language::Mlir;
  /// In place of `text` for an ONNX file, which is large and may have weights beside it.
  std::optional<std::filesystem::path> path;
};

/// In upper or lower case.
bool hasExtension(const std::filesystem::path &path, std::string_view extension);

/// The language follows from the file's extension, unless it is given.
Result<Source> readSource(const std::filesystem::path &path,
                          std::optional<Language> language = std::nullopt);

/// Whether it is MLIR with a gpu.module or a gpu.launch. compiler/GpuModules.h takes such a file.
bool holdsGpuModules(const Source &source);

struct LoadOptions {
  /// The one function to load. By default: `main` of Toy, and every public function of linalg.
  std::string entry;
  /// The type of Toy's numbers. By default: f64, or what a file in the Toy dialect says.
  std::optional<ElementType> toyType;
  /// The symbolic sizes that will be fixed. An ONNX model's branches may depend on them.
  std::map<std::string, int64_t> dims;
};

/// At least one program, in the file's order.
Result<std::vector<graph::Program>> loadPrograms(const Source &source,
                                                 const LoadOptions &options = {});

/// The syntax tree of a Toy program, as text.
Result<std::string> emitAst(const Source &source);
/// A Toy program in the Toy dialect. `optimize` inlines it, infers its shapes and simplifies it.
Result<std::string> emitToyDialect(const Source &source, const LoadOptions &options, bool optimize);

} // namespace tw::frontend
