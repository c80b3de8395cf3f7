#include "Hiprtc.h"

#include <hip/hiprtc.h>

#include <dlfcn.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>

struct _hiprtcProgram { // NOLINT(bugprone-reserved-identifier,readability-identifier-naming)
  std::string source;
  std::string log;
  std::string code;
};

namespace {

constexpr std::string_view kPrelude = R"(#define __global__
struct uint4 { unsigned x, y, z, w; };
struct Index { unsigned x; };
static thread_local Index blockIdx, blockDim, threadIdx;
template <typename T> static T fma(T a, T b, T c) { return a * b + c; }
template <typename... Types> struct Call {
  Call(void (*kernel)(Types...), Types... values) { kernel(values...); }
};
template <typename... Types> static void call(void (*kernel)(Types...), void **next) {
  Call<Types...>{kernel, *(Types *)*next++...};
}
#define LAUNCHER(kernel) \
  extern "C" void launch(unsigned blocks, unsigned threads, void **parameters) { \
    blockDim.x = threads; \
    for (blockIdx.x = 0; blockIdx.x < blocks; ++blockIdx.x) \
      for (threadIdx.x = 0; threadIdx.x < threads; ++threadIdx.x) \
        call(kernel, parameters); \
  }
)";

std::string pathOf(int file) {
  return "/proc/" + std::to_string(getpid()) + "/fd/" + std::to_string(file);
}

int fileOf(std::string_view contents) {
  const int file = memfd_create("mock-hip", MFD_CLOEXEC);
  std::ignore = pwrite(file, contents.data(), contents.size(), 0);
  return file;
}

/// Closes the file.
std::string takeContents(int file) {
  std::string contents(lseek(file, 0, SEEK_END), 0);
  std::ignore = pread(file, contents.data(), contents.size(), 0);
  close(file);
  return contents;
}

std::string kernelNameIn(const std::string &source) {
  constexpr std::string_view kBefore = "KERNEL void ";
  const size_t start = source.find(kBefore) + kBefore.size();
  return source.substr(start, source.find('(', start) - start);
}

} // namespace

// The file stays open, since dlopen would take a path that comes again for the same library.
mock::HostCode::HostCode(std::string_view image)
    : file(fileOf(image)), library(dlopen(pathOf(file).c_str(), RTLD_NOW)) {}

mock::HostCode::~HostCode() {
  dlclose(library);
  close(file);
}

void mock::HostCode::launch(unsigned blocks, unsigned threads, void **parameters) const {
  using Launcher = void(unsigned, unsigned, void **);
  reinterpret_cast<Launcher *>(dlsym(library, "launch"))(blocks, threads, parameters);
}

hiprtcResult hiprtcCreateProgram(hiprtcProgram *program, const char *source, const char *, int,
                                 const char **, const char **) {
  *program = new _hiprtcProgram{source};
  return HIPRTC_SUCCESS;
}

hiprtcResult hiprtcDestroyProgram(hiprtcProgram *program) {
  delete *program;
  return HIPRTC_SUCCESS;
}

hiprtcResult hiprtcCompileProgram(hiprtcProgram program, int, const char **) {
  const int source = fileOf(std::string(kPrelude) + program->source + "LAUNCHER(" +
                            kernelNameIn(program->source) + ")");
  const int log = fileOf("");
  const int code = fileOf("");
  const std::string output = pathOf(code);
  std::array command{TW_CXX,  "-O1", "-shared", "-fPIC",        "-nostdlib",
                     "-xc++", "-",   "-o",      output.c_str(), static_cast<const char *>(nullptr)};
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, source, STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, log, STDERR_FILENO);
  int status = -1;
  if (pid_t child = 0; posix_spawn(&child, TW_CXX, &actions, nullptr,
                                   const_cast<char **>(command.data()), environ) == 0)
    waitpid(child, &status, 0);
  posix_spawn_file_actions_destroy(&actions);
  close(source);
  program->log = takeContents(log);
  program->code = takeContents(code);
  return status == 0 ? HIPRTC_SUCCESS : HIPRTC_ERROR_COMPILATION;
}

hiprtcResult hiprtcGetProgramLogSize(hiprtcProgram program, size_t *bytes) {
  *bytes = program->log.size();
  return HIPRTC_SUCCESS;
}

hiprtcResult hiprtcGetProgramLog(hiprtcProgram program, char *log) {
  program->log.copy(log, program->log.size());
  return HIPRTC_SUCCESS;
}

hiprtcResult hiprtcGetCodeSize(hiprtcProgram program, size_t *bytes) {
  *bytes = program->code.size();
  return HIPRTC_SUCCESS;
}

hiprtcResult hiprtcGetCode(hiprtcProgram program, char *code) {
  program->code.copy(code, program->code.size());
  return HIPRTC_SUCCESS;
}
