// What a vendor supplies: its driver's calls for one GPU, with every return code made into a
// Status. The rest of a call (copies of arrays, workspaces, faults, launches, clocks) is written
// once, in this folder.
//
//   TW_CHECK(gpu.within([&]() -> Status {
//     TW_TRY(const Gpu::LoadedCode code, gpu.load(binary));
//     TW_TRY(const Gpu::Kernel kernel, gpu.findKernel(code, "scale", 0));
//     TW_CHECK(gpu.launch(kernel, Gpu::Grid::flat(blocks, 128, 0), parameters, stream));
//     return gpu.synchronize(stream);
//   }));
#pragma once

#include "runtime/Module.h"

#include <atomic>
#include <functional>

namespace tw::runtime {

class Gpu {
public:
  /// Null is the default one.
  using Stream = void *;
  /// It lasts as long as its code.
  using Kernel = void *;

  /// May be released from anywhere, within the GPU or not, but not after the Gpu.
  template <typename T>
  using Owned = std::unique_ptr<T, std::function<void(T *)>>;
  using Memory = Owned<std::byte>;
  using LoadedCode = Owned<void>;
  using Event = Owned<void>;
  /// Host memory that kernels can use too.
  struct MappedWord {
    Owned<std::atomic<int32_t>> onHost;
    std::byte *onDevice = nullptr;
  };

  enum class Direction : uint8_t { ToGpu, ToHost, WithinGpu };

  struct Grid {
    std::array<int64_t, 3> blocks;
    std::array<int64_t, 3> threads;
    int64_t sharedBytes;

    static Grid flat(int64_t blocks, int64_t threads, int64_t sharedBytes) {
      return {{blocks, 1, 1}, {threads, 1, 1}, sharedBytes};
    }
  };

  virtual ~Gpu() = default;

  /// Makes this the thread's GPU while it calls `body`, which returns a Status. The functions below
  /// are for use in there.
  template <typename Body>
  Status within(Body body) const {
    TW_CHECK(checkProcess());
    TW_TRY(const int before, enter());
    Status status = body();
    Status leaving = leave(before);
    return status ? std::move(leaving) : std::move(status);
  }

  /// In a simulator, the address is `offset` bytes past an aligned one.
  virtual Result<Memory> allocate(size_t bytes, size_t offset = 0) const = 0;
  /// It holds 0.
  virtual Result<MappedWord> allocateMappedWord() const = 0;
  /// Only queues it: host memory has to last until the stream is done.
  virtual Status copy(void *to, const void *from, size_t bytes, Direction direction,
                      Stream stream) const = 0;
  Status upload(std::byte *to, const void *from, size_t bytes, Stream stream) const {
    return copy(to, from, bytes, Direction::ToGpu, stream);
  }
  Status download(void *to, const std::byte *from, size_t bytes, Stream stream) const {
    return copy(to, from, bytes, Direction::ToHost, stream);
  }
  virtual Status synchronize(Stream stream) const = 0;

  virtual Result<LoadedCode> load(const Binary &binary) const = 0;
  /// Has the driver compile a kernel of the runtime's own. Unless the vendor says otherwise, that
  /// is C with three macros:
  ///
  ///   KERNEL void clear(GLOBAL char *bytes) { bytes[THREAD_INDEX] = 0; }
  virtual Result<LoadedCode> compile(std::string_view source) const = 0;
  /// The source of the kernel that StridedCopier.h describes.
  virtual std::string copyKernel(size_t loops, int unitBytes) const;
  /// Finds a kernel, and allows it `sharedBytes` of dynamic shared memory.
  virtual Result<Kernel> findKernel(const LoadedCode &code, const std::string &name,
                                    int64_t sharedBytes) const = 0;
  /// `parameters` points to each of the kernel's.
  virtual Status launch(Kernel kernel, const Grid &grid, std::span<void *> parameters,
                        Stream stream) const = 0;

  /// Has the GPU note when it gets to this point of the default stream. `event` may be null.
  virtual Status record(Event &event) const = 0;
  virtual Result<double> secondsBetween(const Event &start, const Event &end) const = 0;

  /// Whether the caller is making a graph of what is queued on the stream.
  virtual Result<bool> isCapturing(Stream stream) const = 0;
  /// Calls `body`, and lets it allocate although a stream is capturing.
  virtual Status despiteCapture(const std::function<Status()> &body) const { return body(); }

  virtual bool isSimulated() const { return false; }

  int ordinal = 0;
  std::string product; // "NVIDIA H100 PCIe"
  int cores = 0;       // 132

protected:
  Gpu();

  /// Gives what leave() needs to go back.
  virtual Result<int> enter() const { return 0; }
  virtual Status leave(int before) const { return {}; }

  /// A release fails only once the GPU is lost or the process is ending. Both free everything.
  template <typename T, typename Release>
  Owned<T> own(T *resource, Release release) const {
    return {resource, [this, release](T *it) { releaseWithin([&] { release(it); }); }};
  }

  /// Of a launch's grid along x.
  static Status checkBlocks(int64_t blocks, int64_t most);

private:
  Status checkProcess() const;
  void releaseWithin(const std::function<void()> &release) const;

  int forksBefore;
};

} // namespace tw::runtime
