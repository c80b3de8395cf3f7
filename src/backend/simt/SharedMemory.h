// Allocates shared memory, places its barriers, and moves tiles between layouts through it.
//
// Scratch buffers come first and last as long as the kernel. Then come the tiles that the loops
// around the current op keep. Every other use (a conversion, a dot's operands) ends before the next
// begins, so all of them share one workspace.
#pragma once

#include "backend/simt/Thread.h"

namespace tw::simt {

/// The addresses of all instructions of an access. The swizzle is linear, so they come down to a
/// few values for each thread, plus constants.
class SharedAddresses {
public:
  /// `moving` is added last, so that the rest can be computed outside a loop. It may be null.
  SharedAddresses(const Thread &thread, const SharedLayout &shared, const SharedAccess &access,
                  Address start, mlir::Value moving = {});

  /// For the elements that have the digits `further` too.
  Address of(int64_t instruction, const Digits &further = {});

  Words read(mlir::Type elementType, const Digits &further = {});
  /// `words` are those of all instructions. Of several replicas, one writes.
  void write(llvm::ArrayRef<mlir::Value> words);

private:
  const Thread &thread;
  const SharedLayout &shared;
  const SharedAccess &access;
  Address start;
  mlir::Value moving;
  mlir::Value threadOffset;
  int64_t threadBits = 0; // that threadOffset can have
  llvm::SmallDenseMap<int64_t, mlir::Value> bases;
};

class SharedMemory {
public:
  explicit SharedMemory(const Thread &thread)
      : thread(thread), base(thread.vendor.sharedBase(thread.builder)) {}

  /// The address of a new scratch buffer. All come before the first use of the workspace.
  mlir::Value allocateScratch(int64_t bytes);
  /// Takes the workspace for writing, once no thread can still be reading it.
  Address acquireWorkspace(int64_t bytes);
  /// Takes the start of the workspace, and keeps it until it is released, the last one first.
  Address keep(int64_t bytes);
  void release(int64_t bytes) { keptBytes -= bytes; }
  /// The most that the workspace may have.
  int64_t room() const { return thread.vendor.limits().sharedBytesPerGroup - keptBytes; }
  int64_t bytesUsed() const { return std::max(keptBytes, workspaceEnd); }

  /// Where the threads hold the right elements already, this costs nothing.
  Pieces convert(const Pieces &pieces, const Layout &from, const Layout &to);

private:
  const Thread &thread;
  mlir::Value base;
  int64_t keptBytes = 0;
  int64_t workspaceEnd = 0;
};

/// Packs the registers of a tile into the words of instructions that each take `width` of them.
Words packAll(const Thread &thread, llvm::ArrayRef<mlir::Value> pieces, int64_t width);

} // namespace tw::simt
