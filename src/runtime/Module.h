// A compiled module, read from the bytes of a .twm and verified. ModuleFormat.fbs explains the
// fields. Executable.h shows how to call a function.
#pragma once

#include "runtime/TensorMap.h"
#include "support/Signature.h"
#include "target/Target.h"

#include <array>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tw::runtime {

class ModuleStorage;

/// Of constants, workspace and scratch.
inline constexpr int kBufferAlignment = 64;

struct Operand {
  enum class Kind : uint8_t {
    Argument,
    Result,
    Constant,
    Workspace,
    Size,
    Fault
  } kind = Kind::Size;
  int index = 0;
  SizeExpr size;
};

/// A hand-written gpu.module, compiled for one target.
struct Binary {
  std::string name;
  Target target;
  std::string_view code;
  std::string_view portableCode;
  std::string_view tileBytecode;
  std::vector<std::string> buildOptions; // for the driver that compiles SPIR-V
};

struct Geometry {
  std::array<SizeExpr, 3> grid;
  std::array<SizeExpr, 3> block;
  SizeExpr sharedBytes;
};

struct Launch {
  std::string symbol;
  std::vector<Operand> operands;
  SizeExpr programs;
  int64_t scratchBytes = 0;
  int threads = 1;
  int ordinal = 0; // among all the launches of its variant
  std::vector<TensorMap> tensorMaps;
  int residentCluster = 0;
  std::optional<Geometry> geometry;
  std::shared_ptr<const Binary> binary; // null where the variant's own code has the symbol
};

struct Alternative {
  std::vector<Guard> guards;
  std::vector<Launch> launches;
  std::string schedule; // JSON
};

struct Axis {
  std::string name;
  SizeExpr size;
};

enum class Arithmetic : uint8_t { F32, F64, DotTf32, Dot16, Dot8 };

struct Work {
  SizeExpr flops;
  SizeExpr bytes;
  Arithmetic arithmetic = Arithmetic::F32;
};

/// One kernel.
struct Step {
  std::string name;
  std::vector<Axis> axes;
  std::vector<Alternative> alternatives;
  std::optional<Work> work;
  std::vector<SourceLocation> lines;
};

struct Variant {
  Target target;
  std::string_view code;
  std::string_view portableCode;
  std::string_view constants;
  SizeExpr workspaceBytes;
  std::vector<Step> steps;
  std::vector<std::string> faults; // their messages
  std::string_view tileBytecode;
};

/// May be copied, and may outlive its module.
struct Function {
  Signature signature;
  std::vector<Variant> variants;                // at least one
  std::shared_ptr<const ModuleStorage> storage; // that the variants point into
};

/// A module holds native code: trust it as you would a shared library.
class Module {
public:
  /// The bytes are copied.
  static Result<Module> fromBytes(std::string_view bytes);
  /// Large constants are mapped from the file. See ModuleStorage.h.
  static Result<Module> fromFile(const std::filesystem::path &path);
  static Result<Module> fromStorage(std::shared_ptr<const ModuleStorage> storage);

  /// None, if it was compiled from gpu.modules without a host function.
  std::span<const Function> functions() const { return allFunctions; }
  std::span<const std::shared_ptr<const Binary>> binaries() const { return allBinaries; }
  /// The empty name stands for the only function, or else for `main`.
  Result<const Function *> function(std::string_view name = {}) const;
  const ModuleStorage &storage() const { return *contents; }
  /// A copy of the contents of its .twm file.
  std::string bytes() const;
  Status save(const std::filesystem::path &path) const;

private:
  Module() = default;

  std::shared_ptr<const ModuleStorage> contents; // which the functions share
  std::vector<Function> allFunctions;
  std::vector<std::shared_ptr<const Binary>> allBinaries;
};

} // namespace tw::runtime
