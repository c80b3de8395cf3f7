#include "frontend/gpu/TargetSettings.h"

#include "graph/Diagnostics.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/LLVMIR/ROCDLDialect.h"
#include "mlir/Dialect/LLVMIR/XeVMDialect.h"
#include "llvm/TargetParser/TargetParser.h"
#include "llvm/TargetParser/Triple.h"

using namespace mlir;

namespace tw::frontend {
namespace {

constexpr std::array<Switch, 2> kNvvmSwitches{{{"fast", "fast"}, {"ftz", "ftz"}}};
constexpr std::array<Switch, 6> kRocdlSwitches{{{"wave64", "no_wave64", true},
                                                {"fast", "fast"},
                                                {"daz", "daz"},
                                                {"finite-only", "finite_only"},
                                                {"unsafe-math", "unsafe_math"},
                                                {"correct-sqrt", "unsafe_sqrt", true}}};
constexpr std::array<GpuVendor, 3> kVendors{{
    {BackendKind::Cuda, "nvvm", "sm_50", "nvptx64-nvidia-cuda", "ptxas-cmd-options", kNvvmSwitches},
    {BackendKind::Rocm, "rocdl", "gfx900", "amdgcn-amd-amdhsa", "cmd-options", kRocdlSwitches},
    {BackendKind::Xe, "xevm", "bmg", "spirv64-unknown-unknown", "cmd-options", {}},
}};

Result<std::vector<std::string>> stringsOf(Attribute list, std::string_view what) {
  std::vector<std::string> strings;
  if (!list)
    return strings;
  const auto array = dyn_cast<ArrayAttr>(list);
  if (!array || !llvm::all_of(array, llvm::IsaPred<StringAttr>))
    return fail(ErrorKind::Input, "a target's {} must be a list of strings, not {}", what,
                printed(list));
  for (const StringRef text : array.getAsValueRange<StringAttr>())
    strings.push_back(text.str());
  return strings;
}

Result<TargetSettings> readCommon(BackendKind backend, auto target, ArrayAttr libraries) {
  TargetSettings settings(**gpuVendorOf(backend));
  const GpuVendor &vendor = *settings.vendor;
  settings.chip = target.getChip();
  settings.triple = target.getTriple();
  settings.optLevel = target.getO();
  if constexpr (requires { target.getFeatures(); })
    settings.features = target.getFeatures();
  if constexpr (requires { target.getAbi(); })
    settings.abi = target.getAbi();
  TW_TRY(settings.libraries, stringsOf(libraries, "libraries"));
  if (!target.getFlags())
    return settings;
  for (const NamedAttribute flag : target.getFlags()) {
    const std::string_view name = flag.getName().getValue();
    if (name == vendor.commandOptionsFlag) {
      TW_TRY(settings.commandOptions, stringsOf(flag.getValue(), name));
    } else if (std::ranges::count(vendor.switches, name, &Switch::flag) > 0) {
      settings.flags.emplace(name);
    } else {
      return fail(ErrorKind::Input, "#{}.target has no flag '{}'", vendor.dialect, name);
    }
  }
  return settings;
}

} // namespace

std::span<const GpuVendor> gpuVendors() { return kVendors; }

Result<const GpuVendor *> gpuVendorOf(BackendKind backend) {
  if (const auto *found = std::ranges::find(kVendors, backend, &GpuVendor::backend);
      found != kVendors.end())
    return found;
  return fail(ErrorKind::Input, "a gpu.module cannot be compiled for the {} backend",
              nameOf(backend))
      .note("its targets are cuda, rocm and xe, such as cuda:sm_90a, rocm:gfx942 and xe:pvc");
}

Result<TargetSettings> TargetSettings::read(Attribute attribute) {
  if (const auto target = dyn_cast<NVVM::NVVMTargetAttr>(attribute))
    return readCommon(BackendKind::Cuda, target, target.getLink());
  if (const auto target = dyn_cast<ROCDL::ROCDLTargetAttr>(attribute))
    return readCommon(BackendKind::Rocm, target, target.getLink());
  if (const auto target = dyn_cast<xevm::XeVMTargetAttr>(attribute))
    return readCommon(BackendKind::Xe, target, target.getLinkFiles());
  return fail(ErrorKind::Unsupported, "the target {} is not supported", printed(attribute));
}

Attribute TargetSettings::attribute(MLIRContext *context) const {
  context->getOrLoadDialect(vendor->dialect);
  Builder builder(context);
  const auto listOf = [&](const std::vector<std::string> &strings) {
    return strings.empty() ? ArrayAttr()
                           : builder.getStrArrayAttr(llvm::to_vector_of<StringRef>(strings));
  };
  NamedAttrList named;
  for (const std::string &flag : flags)
    named.append(flag, builder.getUnitAttr());
  if (!commandOptions.empty())
    named.append(vendor->commandOptionsFlag, listOf(commandOptions));
  const DictionaryAttr allFlags = named.empty() ? DictionaryAttr() : named.getDictionary(context);

  if (vendor->backend == BackendKind::Cuda)
    return NVVM::NVVMTargetAttr::get(context, optLevel, triple, chip, features, allFlags,
                                     listOf(libraries));
  if (vendor->backend == BackendKind::Rocm)
    return ROCDL::ROCDLTargetAttr::get(context, optLevel, triple, chip, features, abi, allFlags,
                                       listOf(libraries));
  return xevm::XeVMTargetAttr::get(context, optLevel, triple, chip, allFlags, listOf(libraries));
}

void TargetSettings::aimAt(const Target &target) {
  chip = target.chipName();
  if (target.nvidia != nullptr)
    features = target.ptxVersion == 0 ? "" : fmt::format("+ptx{}", target.ptxVersion);
}

Status TargetSettings::validate() const {
  if (llvm::Triple(triple).getArch() != llvm::Triple(StringRef(vendor->defaultTriple)).getArch())
    return fail(ErrorKind::Input, "'{}' is not a triple for {}", triple, vendor->dialect)
        .note("the default is {}", vendor->defaultTriple);
  if (!llvm::is_contained({"400", "500", "600"}, abi))
    return fail(ErrorKind::Input, "abi is 400, 500 or 600, not '{}'", abi);
  if (vendor->backend != BackendKind::Rocm ||
      llvm::AMDGPU::parseArchAMDGCN(chip) == llvm::AMDGPU::GK_NONE)
    TW_CHECK(target());
  return {};
}

Result<Target> TargetSettings::target() const {
  const std::string name = fmt::format("{}:{}", nameOf(vendor->backend), chip);
  if (vendor->backend != BackendKind::Cuda || features.empty())
    return Target::parse(name);
  if (!features.starts_with('+'))
    return fail(ErrorKind::Input, "the features '{}' are not a PTX version, such as +ptx88",
                features);
  return Target::parse(name + features);
}

void registerTargetDialects(DialectRegistry &registry) {
  registry.insert<NVVM::NVVMDialect, ROCDL::ROCDLDialect, xevm::XeVMDialect>();
  // Upstream's check of a module against its NVVM target knows no families, and refuses what ptxas
  // takes. It would run whenever the module is verified, and backend/Verifier.h does its job.
  registry.addExtension(+[](MLIRContext *context, NVVM::NVVMDialect *) {
    AbstractAttribute::lookup(NVVM::NVVMTargetAttr::getTypeID(), context)
        .getInterface<gpu::TargetAttrVerifyInterface>()
        ->verifyTarget = [](const auto *, Attribute, Operation *) { return success(); };
  });
}

} // namespace tw::frontend
