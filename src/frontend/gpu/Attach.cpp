#include "frontend/gpu/Attach.h"

#include "graph/Diagnostics.h"
#include "runtime/Device.h"

#include "mlir/Pass/Pass.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/Regex.h"
#include "llvm/Support/StringSaver.h"

using namespace mlir;

namespace tw::frontend {
namespace {

constexpr StringLiteral kSpaces = " \t\r\n";

struct Assignment {
  StringRef name;
  std::optional<StringRef> value;
};

/// Takes `NAME` or `NAME=VALUE` from the front. As in MLIR, quotes or braces keep a value together.
Result<Assignment> takeAssignment(StringRef &text) {
  const StringRef name = text.take_until([](char at) { return at == '=' || llvm::isSpace(at); });
  text = text.drop_front(name.size());
  if (!text.consume_front("="))
    return Assignment{name};
  const bool isEnclosed = text.find_first_of("\"'{") == 0;
  const size_t end = isEnclosed ? text.find(text[0] == '{' ? '}' : text[0], 1)
                                : std::min(text.find_first_of(kSpaces), text.size());
  if (end == StringRef::npos)
    return fail(ErrorKind::Input, "the value of '{}' opens a {} and never closes it", name.str(),
                text[0]);
  const StringRef value = text.slice(isEnclosed ? 1 : 0, end);
  text = text.drop_front(end + (isEnclosed ? 1 : 0));
  return Assignment{name, value};
}

std::vector<std::string_view> optionNames(const GpuVendor &vendor) {
  std::vector<std::string_view> names{"module", "chip", "triple", "O", "l", "cmd-options"};
  if (vendor.backend != BackendKind::Xe)
    names.emplace_back("features");
  if (vendor.backend == BackendKind::Cuda)
    names.push_back(vendor.commandOptionsFlag);
  if (vendor.backend == BackendKind::Rocm)
    names.emplace_back("abi");
  for (const Switch &option : vendor.switches)
    names.push_back(option.option);
  return names;
}

class OptionReader {
public:
  explicit OptionReader(const TargetSettings &start) : attachment{start} {}

  Result<Attachment> read(StringRef text) && {
    while (!(text = text.ltrim(kSpaces)).empty()) {
      TW_TRY(const Assignment assignment, takeAssignment(text));
      TW_CHECK(assign(assignment));
    }
    TW_CHECK(settings.validate());
    // Upstream's default for wave64 is on, even for the chips whose waves stay at 32 lanes.
    if (const auto target = settings.target();
        asksForWave64 && target && target->gpuLimits()->lanesPerSubgroup != 64)
      settings.features += settings.features.empty() ? "+wavefrontsize64" : ",+wavefrontsize64";
    return std::move(attachment);
  }

private:
  Status assign(const Assignment &assignment) {
    const std::string_view name = assignment.name;
    const GpuVendor &vendor = *settings.vendor;
    if (const auto names = optionNames(vendor); !llvm::is_contained(names, name))
      return fail(ErrorKind::Input, "there is no option '{}' for {} targets", name,
                  nameOf(vendor.backend))
          .note("its options are {}", fmt::join(names, ", "));
    if (const auto found = std::ranges::find(vendor.switches, name, &Switch::option);
        found != vendor.switches.end())
      return setSwitch(*found, assignment.value.value_or("true"));
    if (!assignment.value)
      return fail(ErrorKind::Input, "the option '{0}' needs a value: {0}=VALUE", name);
    return setValue(name, *assignment.value);
  }

  Status setSwitch(const Switch &option, StringRef value) {
    const bool isOn = value.equals_insensitive("true") || value == "1";
    if (!isOn && !value.equals_insensitive("false") && value != "0")
      return fail(ErrorKind::Input, "{} is true or false, not '{}'", option.option, value.str());
    if (isOn == option.isOnByDefault)
      settings.flags.erase(std::string(option.flag));
    else
      settings.flags.emplace(option.flag);
    if (option.option == "wave64")
      asksForWave64 = isOn;
    return {};
  }

  Status setValue(std::string_view name, StringRef value) {
    if (name == "O") {
      if (value.getAsInteger(10, settings.optLevel) || settings.optLevel < 0 ||
          settings.optLevel > 3)
        return fail(ErrorKind::Input, "O is 0, 1, 2 or 3, not '{}'", value.str());
    } else if (name == "module") {
      if (std::string cause; !value.empty() && !llvm::Regex(value).isValid(cause))
        return fail(ErrorKind::Input, "module={} is not a regex: {}", value.str(), cause);
      attachment.modules = value;
    } else if (name == "l") {
      for (const StringRef path : llvm::split(value, ','))
        if (!path.empty())
          settings.libraries.push_back(path.str());
    } else if (name.ends_with("cmd-options")) {
      addCommandOptions(value);
    } else {
      const std::map<std::string_view, std::string *> texts{{"chip", &settings.chip},
                                                            {"triple", &settings.triple},
                                                            {"features", &settings.features},
                                                            {"abi", &settings.abi}};
      *texts.at(name) = value;
    }
    return {};
  }

  void addCommandOptions(StringRef text) {
    llvm::BumpPtrAllocator memory;
    llvm::StringSaver saver(memory);
    SmallVector<const char *> words;
    llvm::cl::TokenizeGNUCommandLine(text, saver, words);
    llvm::append_range(settings.commandOptions, words);
  }

  Attachment attachment;
  TargetSettings &settings = attachment.settings;
  bool asksForWave64 = false;
};

/// One pass for each vendor. It reads its options as --attach does, so MLIR does not list them.
class AttachPass : public PassWrapper<AttachPass, OperationPass<>> {
public:
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(AttachPass)
  explicit AttachPass(const GpuVendor &vendor)
      : attachment{TargetSettings(vendor)},
        argument(fmt::format("{}-attach-target", vendor.dialect)),
        description(fmt::format("Attach a #{}.target to gpu.modules. Options: {}", vendor.dialect,
                                fmt::join(optionNames(vendor), ", "))) {}

  StringRef getArgument() const override { return argument; }
  StringRef getDescription() const override { return description; }

  void getDependentDialects(DialectRegistry &registry) const override {
    registerTargetDialects(registry);
  }

  LogicalResult initializeOptions(StringRef options,
                                  function_ref<LogicalResult(const Twine &)> report) override {
    Result<Attachment> parsed = Attachment::parseOptions(*attachment.settings.vendor, options);
    if (!parsed)
      return report(llvm::join(
          llvm::concat<const std::string>(ArrayRef(parsed.error().message), parsed.error().notes),
          "; "));
    attachment = std::move(*parsed);
    return success();
  }

  void runOnOperation() override {
    if (const Status status = attachment.applyTo(getOperation()); !status) {
      InFlightDiagnostic report = emitError(getOperation()->getLoc(), status.error().message);
      for (const std::string &note : status.error().notes)
        report.attachNote() << note;
      signalPassFailure();
    }
  }

private:
  Attachment attachment;
  std::string argument;
  std::string description;
};

} // namespace

Result<Target> resolveGpuTarget(std::string_view text, std::string_view device) {
  TW_TRY(const Target target, Target::parse(text));
  TW_TRY(const GpuVendor *vendor, gpuVendorOf(target.backend));
  if (target.hasChip())
    return target;
  Result<Target> found = runtime::resolveTarget(text, device);
  // Without an Intel GPU at hand, xe has upstream's default chip.
  return !found && target.backend == BackendKind::Xe ? TargetSettings(*vendor).target() : found;
}

Result<Attachment> Attachment::parse(std::string_view text, std::string_view device) {
  const StringRef trimmed = StringRef(text).ltrim(kSpaces);
  const StringRef first = trimmed.take_until(llvm::isSpace);
  const StringRef options = trimmed.drop_front(first.size());
  if (first.empty() || first.contains('='))
    return fail(ErrorKind::Input, "an attachment starts with its target, and '{}' does not", text)
        .note("such as 'cuda:sm_90a module=gemm O=3'");
  for (const GpuVendor &vendor : gpuVendors())
    if (std::string_view(first) == vendor.dialect ||
        (std::string_view(first) == nameOf(vendor.backend) && options.contains(" chip=")))
      return parseOptions(vendor, options);
  TW_TRY(const Target target, resolveGpuTarget(first, device));
  TargetSettings settings(**gpuVendorOf(target.backend));
  settings.aimAt(target);
  return OptionReader(settings).read(options);
}

Result<Attachment> Attachment::parseOptions(const GpuVendor &vendor, std::string_view options) {
  return OptionReader(TargetSettings(vendor)).read(options);
}

bool Attachment::matches(gpu::GPUModuleOp module) const {
  return modules.empty() || llvm::Regex(modules).match(module.getName());
}

Status Attachment::applyTo(Operation *root) const {
  std::vector<std::string_view> names;
  bool anyMatches = false;
  root->walk([&](gpu::GPUModuleOp module) {
    names.push_back(module.getName());
    if (matches(module)) {
      addTarget(module, settings);
      anyMatches = true;
    }
  });
  if (anyMatches)
    return {};
  if (names.empty())
    return fail(ErrorKind::Input, "there is no gpu.module to attach a target to");
  return fail(ErrorKind::Input, "module={} matches no gpu.module", modules)
      .note("the modules are: {}", fmt::join(names, ", "));
}

void addTarget(gpu::GPUModuleOp module, const TargetSettings &target) {
  MLIRContext *context = module.getContext();
  SmallVector<Attribute> targets;
  if (module.getTargets())
    llvm::append_range(targets, *module.getTargets());
  targets.push_back(target.attribute(context));
  // Two attributes that differ only in verifyTarget are one target.
  DenseSet<Attribute> seen;
  llvm::erase_if(targets, [&](Attribute attribute) {
    const Result<TargetSettings> settings = TargetSettings::read(attribute);
    return !seen.insert(settings ? settings->attribute(context) : attribute).second;
  });
  module.setTargetsAttr(ArrayAttr::get(context, targets));
}

void registerAttachPasses() {
  for (const GpuVendor &vendor : gpuVendors())
    registerPass([&vendor] { return std::make_unique<AttachPass>(vendor); });
}

} // namespace tw::frontend
