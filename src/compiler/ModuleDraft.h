// A module while it is compiled. Its constants are only listed until the end. Then each is packed
// from where the graph has it straight into its place in the module's data.
#pragma once

#include "runtime/Module.h"
#include "runtime/ModuleFormat_generated.h"
#include "tile/PackedConstant.h"

namespace tw {

struct StoredConstant {
  mlir::ElementsAttr data;
  std::optional<tile::ConstantLayout> layout; // if it is packed
  int64_t offset = 0;                         // among the constants of its variant

  int64_t bytes() const;
  bool operator==(const StoredConstant &) const = default;
};

class ModuleDraft {
public:
  format::FunctionT &addFunction(const Signature &signature);
  /// `constants` are in the order of their offsets. Variants that have the same ones share them.
  void setConstants(format::VariantT &variant, std::vector<StoredConstant> constants);
  Result<runtime::Module> finish() &&;

  format::ModuleT tables;

private:
  struct Block {
    std::vector<StoredConstant> constants;
    int64_t offset;
  };

  std::vector<Block> blocks;
  int64_t dataBytes = 0;
};

} // namespace tw
