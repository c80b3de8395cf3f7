#include "backend/cutile/Tileiras.h"
#include "backend/nvidia/Toolkit.h"
#include "cli/Command.h"
#include "compiler/Cache.h"
#include "runtime/Device.h"
#include "runtime/DeviceNames.h"

namespace tw::cli {
namespace {

/// What was found, or why it was not and how to get it.
std::string line(std::string_view subject, const Result<std::string> &finding) {
  std::string text = fmt::format("  {:<10} {}\n", subject,
                                 finding ? *finding : "missing: " + finding.error().message);
  if (!finding)
    for (const std::string &note : finding.error().notes)
      text += fmt::format("  {:<10} {}\n", "", note);
  return text;
}

std::string deviceLine(const std::string &name) {
  return line(name, runtime::openDevice(name).map([](const runtime::Device *device) {
    return fmt::format("{}; target {}", device->description(), device->target().str());
  }));
}

std::string gpuLines(BackendKind backend) {
  const std::string_view kind = runtime::deviceNameOf(backend);
  const Result<int> count = runtime::gpuCount(backend);
  std::string text = count ? "" : line(kind, tl::unexpected(count.error()));
  for (int gpu = 0; gpu < count.value_or(0); ++gpu)
    text += deviceLine(fmt::format("{}:{}", kind, gpu));
  return text;
}

std::string toolLine(std::string_view name, nvidia::Tool tool) {
  return line(name, nvidia::findTool(tool).map([](const auto &path) { return path.string(); }));
}

Status runDoctor() {
  std::string text = "tilewright " TILEWRIGHT_VERSION "\n\nDevices\n" + deviceLine("cpu");
  for (const BackendKind backend : {BackendKind::Cuda, BackendKind::Rocm, BackendKind::Xe})
    text += gpuLines(backend);
  text += deviceLine("sim");

  text += "\nTools for NVIDIA targets\n";
  text += line("ptxas", nvidia::findAssembler().map([](const nvidia::Assembler &assembler) {
    return fmt::format("{} (version {})", assembler.path.string(), assembler.version);
  }));
  text += toolLine("libdevice", nvidia::Tool::Libdevice);
  text += toolLine("nvdisasm", nvidia::Tool::Nvdisasm);
  text += line("tileiras", cutile::Tileiras::find().map([](const cutile::Tileiras &found) {
    return fmt::format("{} (version {})", found.path.string(), found.release);
  }));

  const std::string cache = Cache::standard().folder();
  text += "\nSettings\n" + line("threads", fmt::to_string(runtime::defaultThreadCount()));
  text += line("cache", cache.empty() ? "none: set TILEWRIGHT_CACHE_DIR" : cache);
  return writeOutput("", text);
}

} // namespace

Command doctorCommand() {
  return {"doctor", "Show the devices and tools found, and how to get the others", {}, runDoctor};
}

} // namespace tw::cli
