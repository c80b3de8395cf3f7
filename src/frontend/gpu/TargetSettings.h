// All that a gpu.module's target says, for any vendor. These three mean the same:
//
//   --attach 'cuda:sm_90a O=3 fast l=helpers.bc'
//   --nvvm-attach-target='chip=sm_90a O=3 fast l=helpers.bc'
//   #nvvm.target<O = 3, chip = "sm_90a", flags = {fast}, link = ["helpers.bc"]>
#pragma once

#include "target/Target.h"

#include "mlir/IR/Attributes.h"
#include "mlir/IR/DialectRegistry.h"

#include <set>

namespace tw::frontend {

/// An option that is on or off, and the flag that stands for it when it is not at its default.
struct Switch {
  std::string_view option;
  std::string_view flag;
  bool isOnByDefault = false;
};

/// What differs between the target attributes of upstream's dialects.
struct GpuVendor {
  BackendKind backend;
  std::string_view dialect;
  std::string_view defaultChip;
  std::string_view defaultTriple;
  std::string_view commandOptionsFlag;
  std::span<const Switch> switches;
};

std::span<const GpuVendor> gpuVendors();
Result<const GpuVendor *> gpuVendorOf(BackendKind backend);

struct TargetSettings {
  /// Upstream's defaults.
  explicit TargetSettings(const GpuVendor &vendor)
      : vendor(&vendor), chip(vendor.defaultChip), triple(vendor.defaultTriple) {}

  static Result<TargetSettings> read(mlir::Attribute attribute);
  mlir::Attribute attribute(mlir::MLIRContext *context) const;

  /// Takes the chip, and the PTX version if there is one.
  void aimAt(const Target &target);
  /// Refuses what upstream's passes let through: an unknown chip, another vendor's triple.
  Status validate() const;
  /// Fails for a chip that only LLVM knows.
  Result<Target> target() const;
  bool has(std::string_view flag) const { return flags.contains(flag); }

  const GpuVendor *vendor;
  std::string chip;
  std::string triple;
  std::string features;    // LLVM's, as "+ptx80"
  std::string abi = "600"; // AMD's code object version
  int optLevel = 2;
  std::set<std::string, std::less<>> flags;
  std::vector<std::string> libraries; // paths
  std::vector<std::string> commandOptions;
};

/// The vendors' dialects, which have the attributes.
void registerTargetDialects(mlir::DialectRegistry &registry);

} // namespace tw::frontend
