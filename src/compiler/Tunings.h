// Finds the tuning records that apply to a compile.
//
// A record is for one kernel at fixed sizes. Where the kernel has symbols, it becomes one more
// alternative, with guards that hold for just those values.
#pragma once

#include "compiler/Compiler.h"
#include "compiler/GeneratorVersion.h"
#include "compiler/TileStage.h"
#include "schedule/Records.h"

namespace tw {

/// generatorVersion(), with the versions of the back end's tools.
Result<std::string> generatorOf(const Backend &backend);

/// The same for all kernels that differ only in their names.
std::string digestOf(mlir::func::FuncOp kernel);

Result<RecordKey> recordKeyOf(const std::string &digest, const SymbolValues &symbols,
                              const Target &target, const CompileOptions &options);

/// Whether code for both is at its best on the same hardware, so that their times compare.
bool haveOneChip(const Target &a, const Target &b);

class Tunings {
public:
  /// Whether there is a database. Without one, nobody need work out digests.
  static bool mayExist();
  /// Records that cannot be read are passed over, with a warning.
  static Tunings find(std::span<const std::string> digests, const CompileOptions &options);

  bool empty() const { return found.empty(); }
  /// All that they change in a module, for the cache's key.
  std::string str() const;

  /// The other target for the same GPU that ran some kernel faster than `target` did, if any.
  std::optional<Target> guestOf(const Target &target) const;
  /// `guest` is the back end of that target, or null to do without it.
  TunedChoices choicesFor(mlir::ModuleOp outlined, const Target &target,
                          const Backend *guest) const;

private:
  struct Found {
    Winner winner;
    Target target;
    SymbolValues symbols;
    Schedule schedule;
  };

  Status read(std::span<const std::string> digests, const CompileOptions &options);
  /// The guest's record for the same kernel, if that is faster than `own`.
  const Found *rivalOf(const Found &own) const;

  std::vector<Found> found;
};

/// Says on standard error, once for each cause, why a compile goes without its records.
void warnOfUnusedRecords(const Error &cause);

} // namespace tw
