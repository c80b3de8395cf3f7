#include "compiler/handwritten/HostPlan.h"

#include "backend/handwritten/Lowering.h"
#include "compiler/handwritten/HostMemrefs.h"
#include "compiler/handwritten/HostSignature.h"
#include "compiler/handwritten/SizeArithmetic.h"
#include "frontend/Calls.h"
#include "graph/Diagnostics.h"

#include "mlir/Dialect/Index/IR/IndexOps.h"

using namespace mlir;

namespace tw::handwritten {
namespace {

/// On a gpu.host_register, which no pass removes, in the place of a call that prints a memref.
constexpr StringLiteral kPrintAttr = "tw.print";
constexpr int64_t kMostSteps = 1 << 20;
/// More needs an opt-in before the launch, which has to know how much.
constexpr int64_t kMostSymbolicSharedBytes = 48 * 1024;

/// Whether `op`, or an op in it, does what a kernel cannot.
bool needsHost(Operation *op) {
  const auto visit = [](Operation *inner) {
    const StringRef dialect = inner->getName().getDialectNamespace();
    const bool needs = (dialect == "gpu" && !isa<gpu::PrintfOp>(inner)) || dialect == "nvgpu" ||
                       isa<memref::AllocOp, memref::DeallocOp, memref::CopyOp>(inner);
    return needs ? WalkResult::interrupt() : WalkResult::advance();
  };
  return op->walk(visit).wasInterrupted();
}

/// The operands of `op` that planning it may need as sizes, whatever becomes of its results.
ValueRange sizeOperandsOf(Operation &op) {
  if (auto launch = dyn_cast<gpu::LaunchFuncOp>(op);
      launch && SymbolTable::lookupNearestSymbolFrom<gpu::GPUFuncOp>(launch, launch.getKernel()))
    return op.getOperands().take_front(launch.getKernelOperands().empty()
                                           ? op.getNumOperands()
                                           : launch.getKernelOperands().getBeginOperandIndex());
  const bool isPlanned = (needsHost(&op) && !isa<gpu::MemsetOp>(op)) ||
                         isa<cf::AssertOp, scf::YieldOp, memref::DimOp>(op) ||
                         llvm::any_of(op.getResultTypes(), llvm::IsaPred<BaseMemRefType>);
  return isPlanned ? ValueRange(op.getOperands()) : ValueRange();
}

/// Adds the values that a size, a condition or an assertion depends on.
void findSizes(Block &block, DenseSet<Value> &sizes) {
  for (Operation &op : llvm::reverse(block)) {
    const bool feedsSize =
        llvm::any_of(op.getResults(), [&](Value it) { return sizes.contains(it); });
    sizes.insert_range(feedsSize ? ValueRange(op.getOperands()) : sizeOperandsOf(op));
    if (needsHost(&op))
      for (Region &region : op.getRegions())
        for (Block &inner : region)
          findSizes(inner, sizes);
  }
}

Status at(Location location, const Status &status) {
  if (status || !status.error().location.file.empty())
    return status;
  return frontend::placeAt(status.error(), location);
}

/// Inlines its calls, and leaves each global that it uses in one place, at its start.
Status prepare(func::FuncOp function) {
  if (!function.getBody().hasOneBlock())
    return fail(ErrorKind::Unsupported, "a host function must have one block")
        .note("write its loops and branches with scf");
  TW_CHECK(frontend::inlineCalls(function));
  TW_CHECK(captureDiagnostics(function.getContext(), ErrorKind::Unsupported,
                              [&] { return lowerStructuredOps(function); }));
  SmallVector<memref::GetGlobalOp> globals;
  function.walk([&](memref::GetGlobalOp op) { globals.push_back(op); });
  llvm::StringMap<Value> first;
  for (memref::GetGlobalOp op : globals) {
    if (const auto [kept, isNew] = first.try_emplace(op.getName(), op); !isNew) {
      op.replaceAllUsesWith(kept->second);
      op.erase();
    } else if (op != &function.front().front()) {
      op->moveBefore(&function.front().front());
    }
  }
  return {};
}

class Planner {
public:
  explicit Planner(HostState &state) : state(state) {}

  Status planBody(Block &body) {
    findSizes(body, neededAsSizes);
    TW_CHECK(planBlock(body));
    Operation *end = body.getTerminator();
    for (auto [index, value] : llvm::enumerate(end->getOperands()))
      TW_CHECK(at(end->getLoc(), addReturned(fmt::format("result{}", index), value, state)));
    for (auto [index, copy] : llvm::enumerate(prints))
      TW_CHECK(at(end->getLoc(), addResult(fmt::format("printed{}", index), copy, state)));
    state.plan.printCount = prints.size();
    return {};
  }

private:
  Status planBlock(Block &block) {
    for (Operation &op : block.without_terminator())
      TW_CHECK(at(op.getLoc(), planOp(op)));
    return {};
  }

  Status takeStep() {
    if (++steps <= kMostSteps)
      return {};
    return fail(ErrorKind::Unsupported,
                "the function has more than {} operations once its loops are unrolled", kMostSteps);
  }

  Status planOp(Operation &op) {
    TW_CHECK(takeStep());
    for (const Value result : op.getResults())
      if (isa<gpu::AsyncTokenType>(result.getType()))
        state.define(result, Token());
    if (op.hasAttr(kPrintAttr))
      return planPrint(op);
    if (foldConstant(op))
      return {};
    if (std::optional<Status> planned = planSize(op))
      return *planned;
    if (std::optional<Status> planned = planMemrefOp(&op, state))
      return *planned;
    if (auto assertion = dyn_cast<cf::AssertOp>(op); assertion && sizeOf(state[assertion.getArg()]))
      return state.require(guardFor(assertion.getArg()));
    if (!needsHost(&op))
      return state.runOnDevice(op);
    if (auto launch = dyn_cast<gpu::LaunchFuncOp>(op))
      return planLaunch(launch);
    if (auto loop = dyn_cast<scf::ForOp>(op))
      return unroll(loop);
    if (auto branch = dyn_cast<scf::IfOp>(op))
      return planBranch(branch);
    if (op.getNumRegions() == 0)
      return fail(ErrorKind::Unsupported, "'{}' is not supported in a host function",
                  printed(op.getName()));
    return fail(ErrorKind::Unsupported, "'{}' cannot hold a launch, an allocation or a copy",
                printed(op.getName()))
        .note("those may stand in an scf.for with constant bounds, and in an scf.if");
  }

  bool foldConstant(Operation &op) {
    if (op.getNumResults() != 1 || op.getNumRegions() > 0 || !isMemoryEffectFree(&op))
      return false;
    SmallVector<Attribute> operands;
    for (const Value operand : op.getOperands()) {
      const auto *constant = std::get_if<TypedAttr>(&state[operand]);
      if (constant == nullptr)
        return false;
      operands.push_back(*constant);
    }
    const OwningOpRef<Operation *> copy = op.clone(); // since folding may change it
    SmallVector<OpFoldResult> results;
    if (failed(copy.get()->fold(operands, results)) || results.size() != 1)
      return false;
    const auto folded = dyn_cast_if_present<TypedAttr>(dyn_cast<Attribute>(results.front()));
    if (!folded || folded.getType() != op.getResult(0).getType())
      return false;
    state.define(op.getResult(0), folded);
    return true;
  }

  std::optional<Status> planSize(Operation &op) {
    if (auto select = dyn_cast<arith::SelectOp>(op))
      if (const auto taken = sizeOf(state[select.getCondition()]); taken && taken->constant()) {
        state.define(select, state[*taken == 1 ? select.getTrueValue() : select.getFalseValue()]);
        return Status();
      }
    Shape operands;
    for (const Value operand : op.getOperands()) {
      const std::optional<SizeExpr> size = sizeOf(state[operand]);
      if (!size)
        return std::nullopt;
      operands.push_back(*size);
    }
    const std::optional<SizeResult> result = evaluateOnSizes(&op, operands);
    if (!result)
      return std::nullopt;
    if (!neededAsSizes.contains(op.getResult(0)) && !isExact(op, *result)) {
      if (divides(&op))
        if (Status status = state.require(guardOf("ne", operands[1], 0)); !status)
          return status;
      return state.runOnDevice(op);
    }
    for (const Guard &guard : result->conditions)
      if (Status status = state.require(guard); !status)
        return status;
    state.define(op.getResult(0), result->value);
    return Status();
  }

  /// Whether `result` is what `op` gives in every call. An index is taken to fit what it is cast
  /// to, which spares a launch for each size that a kernel takes as an i32.
  bool isExact(Operation &op, const SizeResult &result) const {
    // A size stops at the ends of 64 bits, where the op wraps. Products of dimensions stay far
    // below.
    if (isa<arith::MulIOp, arith::ShLIOp, index::MulOp>(op) && mayWrap(result.value))
      return false;
    return isa<arith::IndexCastOp>(op) ||
           llvm::all_of(result.conditions, [&](const Guard &it) { return state.isAssured(it); });
  }

  bool mayWrap(const SizeExpr &product) const {
    return state.isSigned(product) ||
           llvm::any_of(product.symbolicTerms(), [](const SizeExpr::Term &term) {
             return std::abs(term.coefficient) > INT32_MAX;
           });
  }

  /// A comparison gives a guard that reads as it was written.
  Guard guardFor(Value truth) const {
    if (auto comparison = truth.getDefiningOp<arith::CmpIOp>()) {
      const std::optional<SizeExpr> left = sizeOf(state[comparison.getLhs()]);
      const std::optional<SizeExpr> right = sizeOf(state[comparison.getRhs()]);
      if (left && right && std::holds_alternative<SizeExpr>(state[truth]))
        return guardOf(stringifyEnum(comparison.getPredicate()), *left, *right);
    }
    return atMost(1, *sizeOf(state[truth]));
  }

  Status planPrint(Operation &op) {
    if (state.condition() != 1)
      return fail(ErrorKind::Unsupported,
                  "a printed memref is a result, so it cannot depend on a condition");
    TW_TRY(prints.emplace_back(), snapshotOf(op.getOperand(0), op.getLoc(), state));
    return {};
  }

  Status planLaunch(gpu::LaunchFuncOp op) {
    PlannedLaunch launch{
        SymbolTable::lookupNearestSymbolFrom<FunctionOpInterface>(op, op.getKernel()), op.getLoc()};
    if (!launch.kernel || launch.kernel.isExternal())
      return fail(ErrorKind::Unsupported, "the kernel {} has no body", printed(op.getKernel()));
    for (size_t dim = 0; dim < launch.grid.size(); ++dim) {
      const auto along = [&](gpu::KernelDim3 all) { return std::array{all.x, all.y, all.z}[dim]; };
      TW_TRY(launch.grid[dim], sizeWithin(along(op.getGridSizeOperandValues()), INT32_MAX));
      TW_TRY(launch.block[dim], sizeWithin(along(op.getBlockSizeOperandValues()), INT32_MAX));
      if (op.hasClusterSize()) {
        TW_TRY(launch.cluster[dim],
               state.constant(along(op.getClusterSizeOperandValues()), "the size of a cluster"));
      }
    }
    if (const Value bytes = op.getDynamicSharedMemorySize()) {
      const bool isConstant = std::holds_alternative<TypedAttr>(state[bytes]);
      TW_TRY(launch.sharedBytes,
             sizeWithin(bytes, isConstant ? INT32_MAX : kMostSymbolicSharedBytes));
    }
    for (const Value operand : op.getKernelOperands())
      launch.arguments.push_back(state[operand]);
    return state.launch(std::move(launch));
  }

  Result<SizeExpr> sizeWithin(Value value, int64_t most) {
    TW_TRY(SizeExpr size, state.size(value));
    TW_CHECK(state.require(atMost(0, size)));
    TW_CHECK(state.require(atMost(size, most)));
    return size;
  }

  void forward(ValueRange from, ValueRange to) {
    // All are read first, as a loop may swap them.
    const auto values = llvm::map_to_vector<2>(from, [&](Value value) { return state[value]; });
    for (auto [target, value] : llvm::zip(to, values))
      state.define(target, value);
  }

  Status unroll(scf::ForOp loop) {
    constexpr std::string_view kRole = "a bound of a loop around a launch";
    TW_TRY(const int64_t begin, state.constant(loop.getLowerBound(), kRole));
    TW_TRY(const int64_t end, state.constant(loop.getUpperBound(), kRole));
    TW_TRY(const int64_t step, state.constant(loop.getStep(), kRole));
    TW_CHECK(state.require(atMost(1, step)));
    forward(loop.getInitArgs(), loop.getRegionIterArgs());
    for (int64_t index = begin; index < end; index += step) {
      TW_CHECK(takeStep());
      state.define(loop.getInductionVar(), SizeExpr(index));
      TW_CHECK(planBlock(*loop.getBody()));
      forward(loop.getYieldedValues(), loop.getRegionIterArgs());
    }
    forward(loop.getRegionIterArgs(), loop.getResults());
    return {};
  }

  /// A branch that depends on sizes becomes launches of no blocks where it is not taken.
  Status planBranch(scf::IfOp branch) {
    TW_TRY(const SizeExpr taken, state.size(branch.getCondition()));
    if (branch.getNumResults() > 0)
      TW_CHECK(state.constant(branch.getCondition(),
                              "the condition of a branch with both launches and results"));
    const SizeExpr outer = state.condition();
    for (auto [block, condition] :
         {std::pair(branch.thenBlock(), taken), std::pair(branch.elseBlock(), 1 - taken)}) {
      if (block == nullptr || condition == 0)
        continue;
      state.setCondition(outer * condition);
      TW_CHECK(planBlock(*block));
      forward(block->getTerminator()->getOperands(), branch.getResults());
    }
    state.setCondition(outer);
    return {};
  }

  HostState &state;
  DenseSet<Value> neededAsSizes;
  std::vector<View> prints;
  int64_t steps = 0;
};

} // namespace

Result<HostPlan> planHostFunction(func::FuncOp function, gpu::GPUModuleOp hostKernels,
                                  const std::map<std::string, int64_t> &dims,
                                  std::set<std::string> &knownDims) {
  function.getContext()->loadDialect<arith::ArithDialect, memref::MemRefDialect, scf::SCFDialect>();
  TW_CHECK(at(function.getLoc(), prepare(function)));
  HostState state(hostKernels);
  state.plan.signature.name = function.getName();
  for (const BlockArgument argument : function.getArguments())
    TW_CHECK(at(argument.getLoc(), addArgument(argument, dims, knownDims, state)));
  TW_CHECK(Planner(state).planBody(function.front()));
  return std::move(state.plan);
}

void replaceRunnerCalls(ModuleOp root) {
  using enum vector::PrintPunctuation;
  const std::map<StringRef, vector::PrintPunctuation> marks{
      {"printNewline", NewLine}, {"printComma", Comma}, {"printOpen", Open}, {"printClose", Close}};
  for (func::FuncOp function : root.getOps<func::FuncOp>())
    function.walk([&](func::CallOp call) {
      const StringRef name = call.getCallee();
      if (!root.lookupSymbol<func::FuncOp>(name).isExternal() || call.getNumResults() > 0)
        return;
      root.getContext()->loadDialect<vector::VectorDialect>();
      ImplicitLocOpBuilder builder(call.getLoc(), call);
      const bool hasOneOperand = call.getNumOperands() == 1;
      if (hasOneOperand && name.starts_with("printMemref"))
        gpu::HostRegisterOp::create(builder, call.getOperand(0))
            ->setAttr(kPrintAttr, builder.getUnitAttr());
      else if (hasOneOperand && (name == "printI64" || name == "printF32" || name == "printF64"))
        vector::PrintOp::create(builder, call.getOperand(0), NoPunctuation);
      else if (marks.contains(name))
        vector::PrintOp::create(builder, marks.at(name));
      else
        return;
      call.erase();
    });
}

} // namespace tw::handwritten
