#include "runtime/hip/HipDriver.h"

#include "runtime/gpu/DriverLibrary.h"
#include "support/Environment.h"

#define TW_FIND(member, symbol) library->find(table.member, #symbol);

namespace tw::hip {
namespace {

using runtime::DriverLibrary;

constexpr std::string_view kMacros = R"(#define KERNEL extern "C" __global__
#define GLOBAL
#define THREAD_INDEX ((long)blockIdx.x * blockDim.x + threadIdx.x)
)";

Failure noGpu(std::string_view cause) {
  return fail(ErrorKind::Device, "no AMD GPU can be used: {}", cause);
}

/// In ROCM_PATH, or else where the loader looks and where ROCm installs itself. The newest release
/// comes first.
std::vector<std::string> libraryNames() {
  using Folders = std::vector<std::filesystem::path>;
  const std::filesystem::path chosen = environmentPath("ROCM_PATH");
  std::vector<std::string> names;
  for (const auto &folder :
       chosen.empty() ? Folders{"", "/opt/rocm/lib"} : Folders{chosen / "lib", ""})
    for (const char *version : {".7", ".6", ".5", ""})
      names.push_back((folder / "libamdhip64.so").string() + version);
  return names;
}

Result<Driver> openDriver() {
  auto library = DriverLibrary::open(libraryNames());
  if (!library)
    return noGpu(fmt::format("the HIP runtime is not installed ({})", library.error().message))
        .note("install ROCm, and set ROCM_PATH if it is not in /opt/rocm");
  Driver table{};
  TW_HIP_FUNCTIONS(TW_FIND)
  if (library->missing != nullptr)
    return noGpu(fmt::format("the HIP runtime is too old to have {}", library->missing));
  if (const Code code = table.init(0); code != Code::Success)
    return noGpu(fmt::format("the HIP runtime says: {}", describe(table, code)))
        .note("it needs a GPU, the amdgpu driver, and permission to use /dev/kfd");
  return table;
}

/// It lies beside the runtime, as libhiprtc.so.6 does beside libamdhip64.so.6, or else within it.
Result<Compiler> openCompiler() {
  auto runtime = DriverLibrary::open(libraryNames());
  if (!runtime)
    return Failure(runtime.error());
  const std::filesystem::path path = runtime->path();
  const std::string name = path.filename();
  auto library =
      DriverLibrary::open({path.parent_path() / ("libhiprtc" + name.substr(name.find('.')))})
          .or_else([&](const Error &) { return runtime; });
  Compiler table{};
  TW_HIPRTC_FUNCTIONS(TW_FIND)
  if (library->missing != nullptr)
    return fail(ErrorKind::Device, "HIPRTC is not installed beside {}", path.string())
        .note(
            "profiling needs it, and so do arrays on the GPU that are not in the compiled layout");
  return table;
}

/// The log or the code.
std::string outputOf(Handle program, CompilerCode (*size)(Handle, size_t *),
                     CompilerCode (*read)(Handle, char *)) {
  size_t bytes = 0;
  size(program, &bytes);
  std::string output(bytes, 0);
  read(program, output.data());
  return output;
}

} // namespace

Result<const Driver *> installedDriver() {
  static const Result<Driver> driver = openDriver();
  return driver.map([](const Driver &table) { return &table; });
}

Result<std::string> compileSource(std::string_view source, std::string_view architecture) {
  static const Result<Compiler> compiler = openCompiler();
  if (!compiler)
    return Failure(compiler.error());
  const std::string text = fmt::format("{}{}", kMacros, source);
  const std::string chip = fmt::format("--gpu-architecture={}", architecture);
  std::array options{chip.c_str(), "-O3"};
  Handle program = nullptr;
  if (compiler->createProgram(&program, text.c_str(), "tilewright", 0, nullptr, nullptr) !=
      CompilerCode::Success)
    return fail(ErrorKind::Device, "HIPRTC cannot take a kernel");
  Result<std::string> code;
  if (compiler->compileProgram(program, options.size(), options.data()) == CompilerCode::Success)
    code = outputOf(program, compiler->getCodeSize, compiler->getCode);
  else
    code =
        fail(ErrorKind::Device, "HIPRTC cannot compile a kernel for {}", architecture)
            .note("{}",
                  outputOf(program, compiler->getProgramLogSize, compiler->getProgramLog).c_str());
  compiler->destroyProgram(&program);
  return code;
}

std::string describe(const Driver &driver, Code code) {
  return fmt::format("{} (HIP error {})", driver.getErrorString(code), static_cast<int>(code));
}

} // namespace tw::hip
