// Adds ops to an entry, and remembers what each value of a tile function has become.
#pragma once

#include "backend/cutile/Ops.h"

#include "mlir/IR/Builders.h"

namespace tw::cutile {

class Emitter {
public:
  Emitter(Entry &entry, mlir::MLIRContext *context) : types(context), entry(entry) {}

  /// An index is an i64, and a buffer a pointer. An 8-bit float is its bits: not all chips have it.
  ValueType convert(mlir::Type type);
  ValueType typeOf(Id value) const { return entry.types[value]; }

  Id of(mlir::Value old) const { return replacements.at(old); }
  Ids of(mlir::ValueRange olds) const;
  void define(mlir::Value old, Id value) { replacements[old] = value; }
  Id addParameter(const ValueType &type);

  Ids add(const OpKind &kind, const std::vector<ValueType> &results, std::vector<Ids> operands,
          const std::vector<OpAttribute> &attributes = {}, std::vector<Region> regions = {});
  /// An op with one result and one group of operands.
  Id emit(const OpKind &kind, const ValueType &result, Ids operands,
          const std::vector<OpAttribute> &attributes = {});
  /// The result has the type of the first operand.
  Id apply(const OpKind &kind, const Ids &operands);
  /// The result has the operand's shape.
  Id cast(const OpKind &kind, Id value, mlir::Type element);

  /// From a region's arguments to the values that it passes on.
  using Body = llvm::function_ref<Ids(const Ids &)>;
  Region region(const std::vector<ValueType> &arguments, const OpKind &exit, Body body);
  /// The body takes the position, and then what is carried.
  Ids loop(Id lower, Id upper, Id step, const Ids &carried, Body body);

  Id constant(mlir::TypedAttr scalar, const Extents &shape = {});
  Id index(int64_t value) { return constant(types.getI64IntegerAttr(value)); }
  Id count(int32_t value) { return constant(types.getI32IntegerAttr(value)); }
  /// To a wider or a narrower integer.
  Id resize(Id value, mlir::Type element, bool isUnsigned = false);
  Id reshape(Id value, const Extents &shape);
  Id swapDims(Id value, int64_t first, int64_t second);
  /// As tile.broadcast.
  Id broadcast(Id value, const Extents &shape, llvm::ArrayRef<int64_t> dims = {});
  /// The elements at the i32 `position` along `dim`, which the result lacks.
  Id slice(Id value, int64_t dim, Id position);
  /// States what a scalar is a multiple of, in bytes if it is a pointer.
  Id multipleOf(Id value, int64_t divisor);
  Id bounded(Id value, int64_t least, int64_t most);

  mlir::Builder types;

private:
  Ids declare(const std::vector<ValueType> &valueTypes);

  Entry &entry;
  Region *current = &entry.body;
  llvm::DenseMap<mlir::Value, Id> replacements;
};

} // namespace tw::cutile
