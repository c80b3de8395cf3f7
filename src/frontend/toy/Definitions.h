// The structs and functions of a file, by name.
#pragma once

#include "frontend/toy/Ast.h"
#include "frontend/toy/ToyDialect.h"

#include "llvm/ADT/StringMap.h"

namespace tw::toy {

/// In MLIR a struct has neither a name nor field names, so its definition goes with it.
struct ValueType {
  mlir::Type type;
  const ast::Struct *definition = nullptr; // null for a tensor and for a bare struct literal
};

struct FunctionInfo {
  const ast::Function *definition = nullptr;
  /// Known once the function has been generated; it stays empty if that returns nothing.
  std::optional<ValueType> result;
};

inline bool isBuiltIn(std::string_view function) {
  return function == "print" || function == "transpose" || function == "matmul";
}

class Definitions {
public:
  static Result<Definitions> collect(const ast::File &file, mlir::Type tensorType);

  Result<ValueType> typeOf(const ast::Declaration &declaration) const;
  FunctionInfo *findFunction(llvm::StringRef name);
  /// Each after those that it calls, since a call needs its callee's result type.
  Result<std::vector<const ast::Function *>> functionsInCallOrder() const;

private:
  struct StructInfo {
    ValueType type;
    int64_t tensorCount = 0;
    int depth = 1;
  };

  Definitions(const ast::File &file, mlir::Type tensorType) : file(&file), tensorType(tensorType) {}
  Status add(const ast::Struct &definition);
  Status add(const ast::Function &definition);

  const ast::File *file;
  mlir::Type tensorType;
  llvm::StringMap<StructInfo> structs;
  llvm::StringMap<size_t> functionIndices;
  std::vector<FunctionInfo> functions;
};

} // namespace tw::toy
