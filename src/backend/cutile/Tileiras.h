// NVIDIA's assembler for CUDA Tile. This header needs no MLIR.
#pragma once

#include "support/Error.h"

#include <filesystem>

namespace tw::cutile {

struct TileModule;

class Tileiras {
public:
  /// The newest one in the places of nvidia/Toolkit.h. The error says what to install.
  static Result<Tileiras> find();

  /// In the newest version that both we and this tileiras know.
  std::string bytecodeOf(const TileModule &module) const;
  /// Gives a cubin. An error names the kernel.
  Result<std::string> assemble(const TileModule &module) const;

  std::filesystem::path path;
  std::string release; // "13.3.36"
};

/// The PTX that tileiras made on its way to a cubin.
Result<std::string> ptxIn(std::string_view cubin);

} // namespace tw::cutile
