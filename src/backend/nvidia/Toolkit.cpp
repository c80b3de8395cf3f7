#include "backend/nvidia/Toolkit.h"

#include "support/CudaFolders.h"
#include "support/FileWriting.h"
#include "support/Files.h"
#include "target/Requirement.h"

#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/Support/MD5.h"
#include "llvm/Support/Program.h"

#include <spawn.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdlib>
#include <future>
#include <vector>

namespace fs = std::filesystem;

namespace tw::nvidia {
namespace {

constexpr const char *kSecondsVariable = "TILEWRIGHT_TOOL_SECONDS";

struct ToolInfo {
  std::string_view name;
  std::string_view file; // below a toolkit's root; the Python packages have the same tree
  std::string_view package;
};

constexpr std::array<ToolInfo, 4> kTools{{
    {"ptxas", "bin/ptxas", "nvidia-cuda-nvcc"},
    {"libdevice", "nvvm/libdevice/libdevice.10.bc", "nvidia-nvvm"},
    {"nvdisasm", "bin/nvdisasm", "nvidia-cuda-nvdisasm"},
    {"tileiras", "bin/tileiras", "\"tilewright[cutile]\""},
}};

const ToolInfo &infoOf(Tool tool) { return kTools[static_cast<size_t>(tool)]; }

unsigned timeLimitSeconds() {
  constexpr unsigned kUsual = 300;
  unsigned seconds = 0;
  const bool isMalformed = llvm::StringRef(std::getenv(kSecondsVariable)).getAsInteger(10, seconds);
  return isMalformed || seconds == 0 ? kUsual : seconds;
}

/// tileiras would take its helpers from the toolkit that these variables name, however old that is.
std::vector<char *> environmentWithoutToolkit() {
  std::vector<char *> kept;
  for (char **next = environ; *next != nullptr; ++next)
    if (const std::string_view entry = *next;
        !entry.starts_with("CUDA_HOME=") && !entry.starts_with("CUDA_PATH="))
      kept.push_back(*next);
  kept.push_back(nullptr);
  return kept;
}

/// The child's descriptor `n` is `files[n]`.
llvm::sys::ProcessInfo spawn(std::vector<std::string> command,
                             const std::array<int, kLowestFileInMemory> &files,
                             std::string &problem) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (auto [number, file] : llvm::enumerate(files))
    posix_spawn_file_actions_adddup2(&actions, file, static_cast<int>(number));
  auto arguments = llvm::map_to_vector(command, [](std::string &word) { return word.data(); });
  arguments.push_back(nullptr);
  llvm::sys::ProcessInfo child;
  if (const int cause = posix_spawn(&child.Pid, arguments.front(), &actions, nullptr,
                                    arguments.data(), environmentWithoutToolkit().data())) {
    problem = std::generic_category().message(cause);
    child.Pid = 0;
  }
  posix_spawn_file_actions_destroy(&actions);
  return child;
}

/// `complaint` is what ptxas said of a chip or a version that it does not know.
Failure mismatchOf(const NvidiaChip &chip, std::string_view ptx, std::string_view complaint,
                   bool lacksChip) {
  constexpr int kOldestSmOfCuda13 = 75;
  const std::string_view package = infoOf(Tool::Ptxas).package;
  if (lacksChip && chip.sm < kOldestSmOfCuda13)
    return fail(ErrorKind::Device, "this ptxas cannot assemble code for {}, which needs CUDA 12",
                chip.name)
        .note("run `pip install {}-cu12` and set {} to its folder, or use --emit ptx", package,
              kCudaFolderVariable);
  return fail(ErrorKind::Device, "this ptxas cannot assemble code for {}: {}", chip.name,
              cudaNeededBy(ptx))
      .note("{}", complaint)
      .note("install a newer one with `pip install --upgrade {}`, and set {} to its folder if an "
            "older toolkit is found first",
            package, kCudaFolderVariable);
}

/// The exit status, or nothing if the time ran out. LLVM's own limit is the process's one alarm,
/// which threads would take from each other.
std::optional<int> awaitInTime(const llvm::sys::ProcessInfo &child, std::string &problem) {
  std::future<int> status = std::async(std::launch::async, [&] {
    return llvm::sys::Wait(child, std::nullopt, &problem).ReturnCode;
  });
  if (status.wait_for(std::chrono::seconds(timeLimitSeconds())) == std::future_status::ready)
    return status.get();
  kill(child.Pid, SIGKILL);
  return std::nullopt;
}

} // namespace

Result<ToolRun> runTool(const fs::path &program, const std::vector<std::string> &flags,
                        std::string_view input, std::string_view outputFlag) {
  TW_TRY(const Descriptor given, fileInMemory(input));
  TW_TRY(const Descriptor output, fileInMemory());
  TW_TRY(const Descriptor log, fileInMemory());

  std::vector<std::string> command{program.native()};
  llvm::append_range(command, flags);
  if (!outputFlag.empty())
    command.insert(command.end(), {std::string(outputFlag), "/proc/self/fd/4"});
  if (!input.empty())
    command.emplace_back("/proc/self/fd/3");
  std::string problem;
  const llvm::sys::ProcessInfo child = spawn(command, {given, log, log, given, output}, problem);
  const std::optional<int> status = child.Pid == 0 ? 1 : awaitInTime(child, problem);
  if (!status)
    return fail(ErrorKind::Device, "{} did not finish in {} s", program.string(),
                timeLimitSeconds())
        .note("{} sets that limit", kSecondsVariable);
  ToolRun result{.log = readFile(log.path()).value_or("")};
  if (status != 0)
    return fail(ErrorKind::Internal, "{} failed: {}", program.string(),
                llvm::StringRef(result.log + problem).trim().str());
  if (!outputFlag.empty()) {
    TW_TRY(result.output, readFile(output.path()));
  }
  return result;
}

Result<std::vector<fs::path>> findCopies(Tool tool) {
  const ToolInfo &info = infoOf(tool);
  const fs::path chosen = chosenCudaFolder();
  std::vector<fs::path> copies;
  for (const fs::path &root : cudaFolders())
    if (std::error_code ignored; fs::is_regular_file(root / info.file, ignored) &&
                                 !llvm::is_contained(copies, root / info.file))
      copies.push_back(root / info.file);
  if (!copies.empty())
    return copies;
  if (!chosen.empty())
    return fail(ErrorKind::Device, "cannot find {}: {} is '{}', which has no {}", info.name,
                kCudaFolderVariable, chosen.string(), info.file)
        .note("set it to the root of a CUDA toolkit, or unset it and run `pip install {}`",
              info.package);
  return fail(ErrorKind::Device, "cannot find NVIDIA's {}", info.name)
      .note("run `pip install {}`, or set {} to the root of a CUDA toolkit", info.package,
            kCudaFolderVariable);
}

Result<fs::path> findTool(Tool tool) {
  return findCopies(tool).map([](const std::vector<fs::path> &copies) { return copies.front(); });
}

Result<std::string> releaseOf(const fs::path &program) {
  TW_TRY(const ToolRun answer, runTool(program, {"--version"}));
  // "Cuda compilation tools, release 13.0, V13.0.88"
  return llvm::StringRef(answer.log).split(", V").second.split('\n').first.str();
}

Result<Assembler> findAssembler() {
  TW_TRY(fs::path path, findTool(Tool::Ptxas));
  TW_TRY(std::string version, releaseOf(path));
  return Assembler{.path = std::move(path), .version = std::move(version)};
}

Result<std::string> assemble(std::string_view ptx, std::string_view chip,
                             std::vector<std::string> flags, std::string *log) {
  TW_TRY(const fs::path ptxas, findTool(Tool::Ptxas));
  flags.push_back(fmt::format("--gpu-name={}", chip));
  Result<ToolRun> result = runTool(ptxas, flags, ptx, "-o");
  if (result && log != nullptr)
    *log = result->log;
  if (result)
    return std::move(result->output);
  const llvm::StringRef message = result.error().message;
  const bool lacksChip = message.contains("for option 'gpu-name'");
  if (!lacksChip && !message.contains("Unsupported .version"))
    return Failure(result.error());
  TW_TRY(const Target target, Target::parse(fmt::format("cuda:{}", chip)));
  if (const NvidiaChip &renamed = underCurrentName(*target.nvidia);
      lacksChip && &renamed != target.nvidia) {
    flags.pop_back();
    return assemble(ptx, renamed.name, std::move(flags), log);
  }
  return mismatchOf(*target.nvidia, ptx, message, lacksChip);
}

Result<std::string> toolFingerprint() {
  TW_TRY(const Assembler assembler, findAssembler());
  std::string fingerprint = "ptxas " + assembler.version;
  // Kernels without math functions compile without libdevice.
  if (const Result<std::filesystem::path> path = findTool(Tool::Libdevice))
    if (const auto digest = llvm::sys::fs::md5_contents(path->native()))
      fingerprint += fmt::format(" libdevice {}", digest->digest().c_str());
  return fingerprint;
}

Result<std::string> disassemble(std::string_view cubin) {
  TW_TRY(const fs::path nvdisasm, findTool(Tool::Nvdisasm));
  TW_TRY(ToolRun result, runTool(nvdisasm, {"--print-code"}, cubin));
  return std::move(result.log);
}

} // namespace tw::nvidia
