// Operands that go from global memory straight into a dot's fragments, with no shared memory and no
// barrier on the way.
//
// With one instruction a warp loads a block, such as 32 rows of 16 elements, of a matrix whose rows
// are contiguous. What lies beyond the matrix's edges is zero. A vendor lists the forms that such a
// block can take in the registers, and an operand takes the largest that is part of its fragment.
#pragma once

#include "backend/Backend.h"
#include "backend/simt/Access.h"

namespace tw::simt {

/// The dimensions of a matrix as it lies in memory.
enum BlockDim : int { kDown, kAcross };

struct BlockForm {
  /// Packed joins neighbours down a column into words, and Transposed gives each lane a row.
  enum class Kind : uint8_t { Plain, Packed, Transposed } kind;
  std::array<int64_t, 2> shape;
  /// For one warp. The first register digits pack elements into words.
  Layout layout;
};

/// All lanes have the same values, and all but `top` are i32.
struct BlockPlace {
  mlir::Value top; // the address of the block's first column in row 0, a multiple of 16
  mlir::Value pitch;
  mlir::Value row;        // the block's first
  mlir::Value rows;       // that are in bounds, from row 0 on: at least one
  mlir::Value bytesAhead; // that are in bounds, from the block's first column on: maybe negative
};

class BlockLoads {
public:
  /// No block is larger.
  static constexpr int64_t kMostRows = 32;
  static constexpr int64_t kMostBytesAcross = 64;

  virtual ~BlockLoads() = default;

  /// The least and the most bytes from one row to the next.
  virtual std::array<int64_t, 2> pitchRange() const = 0;
  virtual std::vector<BlockForm> forms(int64_t elementBytes) const = 0;
  virtual Words load(CodeBuilder &builder, const BlockForm &form, int64_t elementBytes,
                     const BlockPlace &block) const = 0;
  /// Asks for `rows` of kMostBytesAcross to be cached.
  virtual void prefetch(CodeBuilder &builder, int64_t rows, const BlockPlace &block) const = 0;
};

/// The guards that symbolic strides need for the kernel's dots to load blocks.
std::vector<Guard> guardsForBlocks(const kernel::Kernel &kernel, const Vendor &vendor,
                                   bool allowTf32);
/// Marks the loads whose alignment and strides allow blocks. No others are taken that way.
void markBlockLoads(const TiledKernel &kernel, const BlockLoads &loads);

class BlockOperand {
public:
  /// `fragment` calls the tile's dimensions `dims`, and has the digits `packed` within its words.
  static std::optional<BlockOperand> plan(const Thread &thread, const Values &values,
                                          mlir::Value tile, std::array<int64_t, 2> dims,
                                          const Layout &fragment, const Digits &packed);

  /// The words of the fragment whose elements have the digits `further` too.
  Words read(const Digits &further) const;
  mlir::Value value() const { return access.tile; }
  /// The warps share the whole tile.
  void prefetch() const;

private:
  BlockOperand(const Thread &thread, const Values &values, mlir::Value tile)
      : thread(thread), values(values), access(tile.getDefiningOp()) {}

  /// From the dimensions of the dot to kDown and kAcross.
  Layout inMemory(const Layout &layout) const { return layout.renamed(memoryDims); }
  /// One block for each register of `corners`, which has no digits in its lanes.
  llvm::SmallVector<BlockPlace> blocksAt(const Layout &corners, const Digits &further) const;

  const Thread &thread;
  const Values &values;
  Access access;
  std::array<int64_t, 3> memoryDims{};
  Layout fragment; // of words
  BlockForm form;  // likewise
};

} // namespace tw::simt
