#include "frontend/linalg/Import.h"

#include "frontend/Calls.h"
#include "frontend/linalg/GraphOps.h"
#include "frontend/linalg/Ops.h"
#include "frontend/linalg/Prepare.h"
#include "graph/Diagnostics.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Iterators.h"
#include "mlir/IR/Verifier.h"

#include <fmt/ranges.h>

using namespace mlir;

namespace tw::frontend {
namespace {

Status placed(Status status, Location location) {
  return status ? std::move(status) : placeAt(std::move(status.error()), location);
}

class FunctionImporter {
public:
  explicit FunctionImporter(func::FuncOp source)
      : source(source), module(ModuleOp::create(source.getLoc())),
        builder(source.getLoc(), module->getBodyRegion()),
        function(func::FuncOp::create(builder, source.getName(), builder.getFunctionType({}, {}))),
        values(builder, sizes) {
    signature.name = source.getName();
    builder.setInsertionPointToEnd(function.addEntryBlock());
  }

  Result<graph::Program> run(const SymbolTable &globals, std::shared_ptr<MLIRContext> context) && {
    SmallVector<Value> arguments;
    for (const BlockArgument argument : source.getArguments())
      TW_CHECK(placed(addArgument(argument, arguments), argument.getLoc()));
    for (auto [argument, contents] : llvm::zip(source.getArguments(), arguments))
      TW_CHECK(placed(values.define(argument, contents), argument.getLoc()));
    for (Operation &op : source.front()) {
      builder.setLoc(op.getLoc());
      auto end = dyn_cast<func::ReturnOp>(op);
      TW_CHECK(placed(end ? addResults(end) : importOp(&op, {builder, sizes, values, globals}),
                      op.getLoc()));
    }
    removeUnused();
    TW_CHECK(sizes.finish(signature));
    resolveSizes();
    TW_CHECK(captureDiagnostics(context.get(), ErrorKind::Shape, [&] { return verify(*module); }));
    return graph::Program(std::move(context), module.release(), std::move(signature));
  }

private:
  /// A float is passed by value, as an f64. An integer is an array of rank 0, which is exact.
  Status addArgument(BlockArgument argument, SmallVector<Value> &arguments) {
    const auto named = dyn_cast<NameLoc>(argument.getLoc());
    Parameter parameter{.name = named ? named.getName().str()
                                      : fmt::format("arg{}", argument.getArgNumber())};
    Type type = argument.getType();
    if (isa<UnrankedTensorType, UnrankedMemRefType>(type))
      return fail(ErrorKind::Unsupported, "the argument '{}' needs a rank", parameter.name);
    if (isa<RankedTensorType, MemRefType>(type)) {
      for (auto [dim, size] : llvm::enumerate(cast<ShapedType>(type).getShape()))
        parameter.shape.push_back(ShapedType::isStatic(size)
                                      ? size
                                      : sizes.addSymbol(fmt::format("{}_{}", parameter.name, dim)));
      values.learnPrintedSymbols(type, parameter.shape);
      type = getElementTypeOrSelf(type);
    }
    type = storedTypeOf(type);
    TW_TRY(parameter.type, elementTypeOf(type));
    parameter.isScalar = isa<FloatType>(argument.getType());
    Block &body = function.front();
    if (parameter.isScalar) {
      parameter.type = ElementType::F64;
      const Value passed = body.addArgument(builder.getF64Type(), argument.getLoc());
      arguments.push_back(emitFloatCast(builder, passed, type));
    } else {
      arguments.push_back(
          body.addArgument(graph::tensorType(parameter.shape, type), argument.getLoc()));
    }
    signature.arguments.push_back(std::move(parameter));
    return {};
  }

  Status addResults(func::ReturnOp end) {
    SmallVector<Value> results;
    auto add = [&](Value value, Parameter parameter) -> Status {
      Value contents = values.read(value);
      if (!isa<TensorType>(contents.getType()))
        contents = emitFill(builder, contents, {});
      TW_TRY(parameter.type, elementTypeOf(getElementTypeOrSelf(contents)));
      parameter.shape = graph::shapeOf(contents.getType());
      signature.results.push_back(std::move(parameter));
      results.push_back(contents);
      return {};
    };
    for (auto [index, value] : llvm::enumerate(end.getOperands()))
      TW_CHECK(add(value, {.name = fmt::format("result{}", index)}));
    for (auto [index, argument] : llvm::enumerate(source.getArguments()))
      if (isa<MemRefType>(argument.getType()) && values.wasWritten(argument))
        TW_CHECK(add(argument, {.name = signature.arguments[index].name,
                                .tiedArgument = static_cast<int>(index)}));
    func::ReturnOp::create(builder, results);
    return {};
  }

  void removeUnused() {
    function.walk<WalkOrder::PostOrder, ReverseIterator>([](Operation *op) {
      if (op->getNumResults() > 0 && op->use_empty())
        op->erase();
    });
  }

  graph::SizesAttr resolve(graph::SizesAttr given) {
    return graph::SizesAttr::get(given.getContext(), sizes.resolve(given.getSizes()));
  }

  /// Types were made before all equalities were known.
  void resolveSizes() {
    auto resolveType = [&](Value value) {
      if (auto tensor = dyn_cast<RankedTensorType>(value.getType()))
        if (!tensor.hasStaticShape())
          value.setType(
              graph::tensorType(sizes.resolve(graph::shapeOf(tensor)), tensor.getElementType()));
    };
    llvm::for_each(function.getArguments(), resolveType);
    for (Operation &op : function.front()) {
      if (auto size = dyn_cast<graph::SizeOp>(op))
        size.setSizeAttr(resolve(size.getSize()));
      if (auto slice = dyn_cast<graph::SliceOp>(op))
        slice.setStartsAttr(resolve(slice.getStarts()));
      llvm::for_each(op.getResults(), resolveType);
      if (isa<tensor::EmptyOp>(op))
        op.setOperands(llvm::filter_to_vector(op.getOperands(), [](Value size) {
          return !size.getDefiningOp<graph::SizeOp>().getExpr().constant();
        }));
    }
    removeUnused();
    function.setType(builder.getFunctionType(function.front().getArgumentTypes(),
                                             function.front().back().getOperandTypes()));
    for (auto *parameters : {&signature.arguments, &signature.results})
      for (Parameter &parameter : *parameters) {
        parameter.shape = sizes.resolve(parameter.shape);
        parameter.strides = rowMajorStrides(parameter.shape);
      }
  }

  func::FuncOp source;
  OwningOpRef<ModuleOp> module;
  ImplicitLocOpBuilder builder;
  func::FuncOp function;
  SizeSolver sizes;
  ValueTable values;
  Signature signature;
};

} // namespace

Result<std::vector<graph::Program>> importLinalg(ModuleOp module, const std::string &entry,
                                                 const std::shared_ptr<MLIRContext> &context) {
  for (Operation &op : module.getOps())
    if (!isa<func::FuncOp, memref::GlobalOp>(op))
      return unsupported(&op).note("a file holds func.func and memref.global ops");
  TW_TRY(const auto entries, findEntries(module, entry));
  const SymbolTable globals(module);
  std::vector<graph::Program> programs;
  for (const func::FuncOp function : entries) {
    TW_CHECK(inlineCalls(function));
    prepareForImport(function);
    TW_TRY(graph::Program program, FunctionImporter(function).run(globals, context));
    programs.push_back(std::move(program));
  }
  return programs;
}

} // namespace tw::frontend
