#include "tune/KernelGraph.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;
using tw::kernel::axisBit;
using tw::kernel::AxisSet;

namespace tw::tune {
namespace {

SmallVector<int> membersOf(AxisSet axes) {
  SmallVector<int> members;
  for (; axes != 0; axes &= axes - 1)
    members.push_back(std::countr_zero(axes));
  return members;
}

int64_t numberAt(graph::SizesAttr sizes, size_t index) {
  return *sizes.getSizes()[index].constant();
}
int64_t offsetOf(graph::SizesAttr at) { return *at.getSizes().back().constant(); }

/// Makes the tensors that stand for a kernel's values.
class GraphWriter {
public:
  GraphWriter(const kernel::Kernel &kernel, std::span<const Buffer> buffers, KernelGraph &graph)
      : kernel(kernel), buffers(buffers), graph(graph), function(graph.program.function()),
        builder(function.getLoc(), function.getContext()) {
    builder.setInsertionPointToEnd(function.addEntryBlock());
  }

  void run() {
    for (Operation &op : kernel.function().front())
      if (auto reduce = dyn_cast<kernel::ReduceOp>(op))
        addReduction(reduce);
      else if (auto scan = dyn_cast<kernel::ScanOp>(op))
        addScan(scan);
      else if (auto read = dyn_cast<kernel::ReadOp>(op); read && read.isPlain())
        tensors[read] = addArgument(viewOf(read, kernel.axesOf(read)), read.getType());
    kernel::WriteOp write = kernel.write();
    const Value result = stage(write.getValue(), kernel.writtenAxes());
    func::ReturnOp::create(builder, result);
    function.setType(
        builder.getFunctionType(function.front().getArgumentTypes(), result.getType()));
    graph.result = viewOf(write, kernel.writtenAxes());
    graph.program.signature.results.push_back(parameterOf(graph.result));
  }

private:
  /// The body of one linalg.generic, and the tensors that its arguments come from.
  struct Body {
    AxisSet loops;
    std::unique_ptr<Block> block;
    ImplicitLocOpBuilder builder;
    SmallVector<std::pair<Value, AxisSet>> inputs;
    IRMapping scalars;
  };

  std::vector<int64_t> shapeOf(AxisSet axes) const {
    std::vector<int64_t> shape;
    for (const int axis : membersOf(axes))
      shape.push_back(*kernel.axes()[axis].size.constant());
    return shape;
  }

  const Buffer &bufferOf(Value argument) const {
    return buffers[cast<BlockArgument>(argument).getArgNumber()];
  }

  std::span<const int64_t> keep(std::vector<int64_t> numbers) {
    return graph.numbers.emplace_back(std::move(numbers));
  }

  ArrayView viewOf(auto access, AxisSet axes) {
    const Buffer &buffer = bufferOf(access.getBuffer());
    std::vector<int64_t> strides;
    for (const int axis : membersOf(axes))
      strides.push_back(numberAt(access.getAt(), axis));
    return {buffer.origin + offsetOf(access.getAt()) * bytesOf(buffer.type), buffer.type,
            keep(shapeOf(axes)), keep(strides)};
  }

  static Parameter parameterOf(const ArrayView &view) {
    const Shape shape(view.shape.begin(), view.shape.end());
    return {.type = view.type, .shape = shape, .strides = rowMajorStrides(shape)};
  }

  Value addArgument(const ArrayView &view, Type element, bool isScalar = false) {
    graph.arguments.push_back(view);
    graph.program.signature.arguments.emplace_back(parameterOf(view)).isScalar = isScalar;
    const ArrayRef shape(view.shape.data(), view.shape.size());
    return function.front().addArgument(isScalar ? element : RankedTensorType::get(shape, element),
                                        function.getLoc());
  }

  Value emptyTensor(AxisSet axes, Type element) {
    return tensor::EmptyOp::create(builder, shapeOf(axes), element);
  }

  void addReduction(kernel::ReduceOp reduce) {
    const AxisSet kept = kernel.axesOf(reduce);
    const AxisSet reduced = reduce.getInner() ? axisBit(*kernel.innerAxis()) : kernel.reducedAxes();
    // The reference knows a dot, and attention's weights, by factors that are tensors.
    if (const auto product = kernel::matchSumOfProducts(reduce))
      for (const Value widened : {product->lhsFactor, product->rhsFactor})
        if (const Value factor = kernel::beforeWidening(widened);
            !tensors.contains(factor) && kernel.axesOf(factor) != (kept | reduced)) {
          const Value tensor = stage(factor, kernel.axesOf(factor));
          tensors[factor] = tensor;
        }
    const Value tensor = stage(reduce.getInput(), kept, reduced, reduce.getCombiner());
    tensors[reduce] = tensor;
  }

  void addScan(kernel::ScanOp scan) {
    const Value terms = stage(scan.getInput(), kernel.axesOf(scan));
    tensors[scan] = graph::ScanOp::create(builder, terms.getType(),
                                          kernel::stringifyCombiner(scan.getCombiner()), terms,
                                          kernel.outerCount());
  }

  /// `term` for each point of `kept`, combined along `reduced`.
  Value stage(Value term, AxisSet kept, AxisSet reduced = 0,
              kernel::Combiner combiner = kernel::Combiner::Add) {
    Body body{kept | reduced, std::make_unique<Block>(), builder};
    body.builder.setInsertionPointToEnd(body.block.get());
    Value yielded = emit(term, body);
    AxisSet sized = kept;
    for (const auto &[tensor, axes] : body.inputs)
      sized |= axes;
    if (sized != body.loops)
      addInput(emptyTensor(reduced, term.getType()), reduced, body);

    Value initial = emptyTensor(kept, term.getType());
    const Value total = body.block->addArgument(term.getType(), term.getLoc());
    if (reduced != 0) {
      const Value identity =
          arith::ConstantOp::create(builder, kernel::identityOf(combiner, term.getType()));
      initial = linalg::FillOp::create(builder, identity, initial).getResult(0);
      yielded = kernel::combine(body.builder, term.getLoc(), combiner, total, yielded);
    }
    linalg::YieldOp::create(body.builder, yielded);
    return finish(body, initial, kept);
  }

  static unsigned loopOf(int axis, const Body &body) {
    return std::popcount(body.loops & (axisBit(axis) - 1));
  }

  Value finish(Body &body, Value initial, AxisSet kept) {
    const auto mapOf = [&](AxisSet axes) {
      const auto loops =
          llvm::map_to_vector(membersOf(axes), [&](int axis) { return loopOf(axis, body); });
      return AffineMap::getMultiDimMapWithTargets(std::popcount(body.loops), loops,
                                                  builder.getContext());
    };
    auto maps = llvm::map_to_vector(llvm::make_second_range(body.inputs), mapOf);
    maps.push_back(mapOf(kept));
    const auto kinds = llvm::map_to_vector(membersOf(body.loops), [&](int axis) {
      return (kept & axisBit(axis)) != 0 ? utils::IteratorType::parallel
                                         : utils::IteratorType::reduction;
    });
    const auto inputs = llvm::to_vector(llvm::make_first_range(body.inputs));
    auto op = linalg::GenericOp::create(builder, initial.getType(), inputs, initial, maps, kinds);
    op.getRegion().push_back(body.block.release());
    return op.getResult(0);
  }

  static Value addInput(Value tensor, AxisSet axes, Body &body) {
    body.inputs.emplace_back(tensor, axes);
    return body.block->addArgument(cast<TensorType>(tensor.getType()).getElementType(),
                                   tensor.getLoc());
  }

  Value emit(Value value, Body &body) {
    if (!body.scalars.contains(value)) {
      const Value made = tensors.contains(value)
                             ? addInput(tensors.at(value), kernel.axesOf(value), body)
                             : compute(value, body);
      body.scalars.map(value, made);
    }
    return body.scalars.lookup(value);
  }

  Value compute(Value value, Body &body) {
    Operation *op = value.getDefiningOp();
    if (op == nullptr)
      return addArgument(bufferOf(value).array().view, value.getType(), /*isScalar=*/true);
    if (auto read = dyn_cast<kernel::ReadOp>(op))
      return gather(read, body);
    if (auto index = dyn_cast<kernel::IndexOp>(op)) {
      const Value wide = linear(index.getAt(), 0, body);
      return value.getType() == wide.getType()
                 ? wide
                 : arith::TruncIOp::create(body.builder, value.getType(), wide).getResult();
    }
    if (auto within = dyn_cast<kernel::WithinOp>(op)) {
      const int64_t end = within.getEnd() ? numberAt(*within.getEnd(), 0) : INT64_MAX;
      return arith::CmpIOp::create(body.builder, arith::CmpIPredicate::ult,
                                   linear(within.getAt(), 0, body),
                                   integer(std::max<int64_t>(end, 0), body));
    }
    for (const Value operand : op->getOperands())
      emit(operand, body);
    return body.builder.clone(*op, body.scalars)->getResult(0);
  }

  static Value integer(int64_t number, Body &body) {
    return arith::ConstantIntOp::create(body.builder, number, 64);
  }

  static Value linear(graph::SizesAttr at, int64_t more, Body &body) {
    Value sum = integer(offsetOf(at) + more, body);
    for (const int axis : membersOf(kernel::axesOfAccess(at))) {
      const Value index = arith::IndexCastOp::create(
          body.builder, sum.getType(), linalg::IndexOp::create(body.builder, loopOf(axis, body)));
      const Value part =
          arith::MulIOp::create(body.builder, index, integer(numberAt(at, axis), body));
      sum = arith::AddIOp::create(body.builder, sum, part);
    }
    return sum;
  }

  /// A read with padding, or at a computed place.
  Value gather(kernel::ReadOp read, Body &body) {
    const Buffer &buffer = bufferOf(read.getBuffer());
    const int64_t bytes = bytesOf(buffer.type);
    const Value whole = addArgument(
        {buffer.memory.data(), buffer.type, keep({std::ssize(buffer.memory) / bytes}), keep({1})},
        read.getType());
    Value place = linear(read.getAt(), (buffer.origin - buffer.memory.data()) / bytes, body);
    if (read.getShift())
      place = arith::AddIOp::create(body.builder, place, emit(read.getShift(), body));
    place = arith::IndexCastOp::create(body.builder, builder.getIndexType(), place);
    Value element = tensor::ExtractOp::create(body.builder, whole, place);
    const Value padding = arith::ConstantOp::create(
        body.builder, read.getPadding().value_or(builder.getZeroAttr(read.getType())));
    for (const Value condition : read.getConditions())
      element = arith::SelectOp::create(body.builder, emit(condition, body), element, padding);
    return element;
  }

  const kernel::Kernel &kernel;
  std::span<const Buffer> buffers;
  KernelGraph &graph;
  func::FuncOp function;
  ImplicitLocOpBuilder builder;
  DenseMap<Value, Value> tensors; // each over the axes that its value varies along
};

} // namespace

KernelGraph graphOf(const LoneKernel &lone, std::span<const Buffer> buffers) {
  const Location loc = lone.kernel().function().getLoc();
  ModuleOp module = ModuleOp::create(loc);
  module.push_back(
      func::FuncOp::create(loc, "kernel", FunctionType::get(loc.getContext(), {}, {})));
  KernelGraph graph{graph::Program(lone.sharedContext(), module, {.name = "kernel"})};
  GraphWriter(lone.kernel(), buffers, graph).run();
  return graph;
}

} // namespace tw::tune
