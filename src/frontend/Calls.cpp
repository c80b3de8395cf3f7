#include "frontend/Calls.h"

#include "graph/Diagnostics.h"

#include "mlir/IR/IRMapping.h"
#include "mlir/IR/SymbolTable.h"

using namespace mlir;

namespace tw::frontend {
namespace {

FlatSymbolRefAttr calleeOf(Operation *op) {
  return dyn_cast_if_present<FlatSymbolRefAttr>(op->getInherentAttr("callee").value_or(nullptr));
}

/// The functions that one entry reaches; the entry is the first.
class CallGraph {
public:
  Status collect(Operation *entry) {
    SymbolTable symbols(entry->getParentOp());
    functions.insert({SymbolTable::getSymbolName(entry), entry});
    for (size_t next = 0; next < functions.size(); ++next) {
      const auto [name, function] = functions.begin()[next];
      std::vector<Operation *> ops;
      function->getRegion(0).walk([&](Operation *op) { ops.push_back(op); });
      callers.push_back({name.str()});
      opCounts.push_back(std::ssize(ops));
      for (Operation *call : llvm::make_filter_range(ops, calleeOf))
        TW_CHECK(addCall(call, symbols));
    }
    return {};
  }

  Status checkInlinable() {
    TW_TRY(const auto order, calleesFirst(callers, std::array<size_t, 1>{0}));
    for (const size_t function : order)
      for (const Call &call : callers[function].calls) {
        opCounts[function] += opCounts[call.callee];
        if (opCounts[function] > kMaxInlinedOps)
          return fail(ErrorKind::Unsupported,
                      "'{}' has more than {} operations once its calls are inlined",
                      callers[function].name, kMaxInlinedOps)
              .at(call.location);
      }
    return {};
  }

  Block &bodyOf(Operation *call) const {
    return functions.lookup(calleeOf(call).getAttr())->getRegion(0).front();
  }

private:
  Status addCall(Operation *call, SymbolTable &symbols) {
    const StringAttr name = calleeOf(call).getAttr();
    Operation *callee = symbols.lookup(name);
    const SourceLocation location = sourceLocationOf(call->getLoc());
    if (callee == nullptr || !callee->getRegion(0).hasOneBlock())
      return fail(ErrorKind::Unsupported, "'{}' calls '{}', which needs a body of one block",
                  call->getName().getStringRef().str(), name.str())
          .at(location);
    const auto entry = functions.insert({name, callee}).first;
    callers.back().calls.push_back({static_cast<size_t>(entry - functions.begin()), location});
    return {};
  }

  llvm::MapVector<StringAttr, Operation *> functions;
  std::vector<Caller> callers;
  std::vector<int64_t> opCounts;
};

/// Appends the calls that the body brings with it to `pending`.
void inlineCall(Operation *call, Block &body, CastBuilder cast, std::vector<Operation *> &pending) {
  OpBuilder builder(call);
  auto convert = [&](Value value, Type type) {
    return value.getType() == type ? value : cast(builder, call->getLoc(), type, value);
  };
  const auto earlier = dyn_cast<CallSiteLoc>(call->getLoc());
  const Location outermostCall = earlier ? earlier.getCaller() : call->getLoc();

  IRMapping values;
  for (auto [parameter, argument] : llvm::zip(body.getArguments(), call->getOperands()))
    values.map(parameter, convert(argument, parameter.getType()));
  for (Operation &original : body.without_terminator())
    builder.clone(original, values)->walk([&](Operation *op) {
      op->setLoc(CallSiteLoc::get(op->getLoc(), outermostCall));
      if (calleeOf(op))
        pending.push_back(op);
    });
  for (auto [result, returned] : llvm::zip(call->getResults(), body.back().getOperands()))
    result.replaceAllUsesWith(convert(values.lookup(returned), result.getType()));
  call->erase();
}

} // namespace

Result<std::vector<size_t>> calleesFirst(std::span<const Caller> functions,
                                         std::span<const size_t> roots) {
  enum class State : uint8_t { New, Open, Done };
  std::vector<State> states(functions.size(), State::New);
  std::vector<size_t> order;
  std::vector<std::pair<size_t, size_t>> stack; // a function, and how many of its calls were seen
  auto open = [&](size_t function) {
    if (states[function] != State::New)
      return;
    states[function] = State::Open;
    stack.emplace_back(function, 0);
  };
  for (const size_t root : roots)
    for (open(root); !stack.empty();) {
      auto &[function, seen] = stack.back();
      if (seen == functions[function].calls.size()) {
        states[function] = State::Done;
        order.push_back(function);
        stack.pop_back();
        continue;
      }
      const Call &call = functions[function].calls[seen++];
      if (states[call.callee] == State::Open)
        return fail(ErrorKind::Unsupported, "this call to '{}' is recursive, so it would never end",
                    functions[call.callee].name)
            .at(call.location);
      open(call.callee);
    }
  return order;
}

Status inlineCalls(Operation *function, CastBuilder cast) {
  CallGraph graph;
  TW_CHECK(graph.collect(function));
  TW_CHECK(graph.checkInlinable());
  std::vector<Operation *> pending;
  function->walk([&](Operation *op) {
    if (calleeOf(op))
      pending.push_back(op);
  });
  while (!pending.empty()) {
    Operation *call = pending.back();
    pending.pop_back();
    inlineCall(call, graph.bodyOf(call), cast, pending);
  }
  return {};
}

Result<SmallVector<func::FuncOp>> findEntries(ModuleOp module, const std::string &entry) {
  SmallVector<func::FuncOp> entries;
  std::vector<std::string> names;
  for (func::FuncOp function : module.getOps<func::FuncOp>()) {
    if (function.isExternal())
      continue;
    names.push_back(function.getName().str());
    if (entry.empty() ? function.isPublic() : function.getName() == entry)
      entries.push_back(function);
  }
  if (!entries.empty())
    return entries;
  Error missing{.message = entry.empty() ? "there is no public function"
                                         : fmt::format("there is no function '{}'", entry)};
  if (!names.empty())
    missing.notes.push_back(fmt::format("the entry can be: {}", fmt::join(names, ", ")));
  return placeAt(std::move(missing), module.getLoc());
}

Failure placeAt(Error error, Location location) {
  if (auto inlined = dyn_cast<CallSiteLoc>(location)) {
    const SourceLocation call = sourceLocationOf(inlined.getCaller());
    error.notes.push_back(
        fmt::format("in the call at {}:{}:{}", call.file, call.line, call.column));
  }
  return Failure(std::move(error)).at(sourceLocationOf(location));
}

} // namespace tw::frontend
