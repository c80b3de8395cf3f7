#include "tune/Subjects.h"

#include "compiler/Outlined.h"
#include "compiler/Tunings.h"
#include "graph/HostCalls.h"
#include "graph/Indirect.h"
#include "runtime/Layout.h"
#include "tune/LoneKernel.h"
#include "tune/Tuner.h"

using namespace mlir;

namespace tw::tune {
namespace {

/// Without a device's name, the function would run on the CPU if it could, as in Executable::load.
std::vector<Target> targetsToTune(const std::vector<Target> &all, const std::string &device) {
  const auto preferred = llvm::find_if(all, [&](const Target &target) {
    return (target.backend == BackendKind::Cpu) == (device.empty() || device == "cpu");
  });
  const Target &leading = preferred != all.end() ? *preferred : all.front();
  std::vector<Target> chosen;
  for (const Target &target : all)
    if (haveOneChip(target, leading) && !llvm::is_contained(chosen, target))
      chosen.push_back(target);
  return chosen;
}

std::string labelOf(StringRef name, const kernel::Kernel &kernel) {
  std::string label = name.rsplit('_').first.str();
  for (const Axis &axis : kernel.axes())
    label += fmt::format(" {}={}", axis.name, axis.size.str());
  return label;
}

class Collector {
public:
  Collector(const Outlined &function, const CompileOptions &compileOptions,
            const TuneOptions &options)
      : module(*function.module), signature(function.program.signature), lines(function.lines),
        compileOptions(compileOptions), options(options),
        targets(targetsToTune(compileOptions.targets, options.device)) {}

  Result<std::vector<Subject>> run() {
    for (const std::string &name : signature.symbols) {
      if (!options.symbols.contains(name))
        return fail(ErrorKind::Shape, "tuning needs a value for the symbolic size '{}'", name);
      symbols.push_back(options.symbols.at(name));
    }
    for (const graph::HostCall &step : graph::callsOf(module))
      TW_CHECK(add(step.kernel, step.call));
    return std::move(subjects);
  }

private:
  std::vector<int64_t> valuesOf(const Shape &sizes) const {
    std::vector<int64_t> values;
    for (const SizeExpr &size : sizes)
      values.push_back(size.evaluate(symbols));
    return values;
  }

  std::vector<SourceLocation> placesOf(func::FuncOp function) const {
    std::vector<SourceLocation> found;
    for (const uint32_t index : lines.indicesOf(function))
      found.push_back(lines.all()[index]);
    return found;
  }

  BufferRange rangeOf(Value buffer) const {
    if (auto temporary = buffer.getDefiningOp<kernel::TemporaryOp>())
      return {0, elementCount(temporary.getShape().getSizes()).evaluate(symbols)};
    if (auto constant = buffer.getDefiningOp<kernel::ConstantOp>())
      return {0, constant.getData().getNumElements()};
    const size_t index = cast<BlockArgument>(buffer).getArgNumber();
    const size_t count = signature.arguments.size();
    const Parameter &parameter =
        index < count ? signature.arguments[index] : signature.results[index - count];
    const runtime::Extent extent = runtime::extentOf(
        {nullptr, ElementType::U8, valuesOf(parameter.shape), valuesOf(parameter.strides)});
    return {extent.begin, extent.bytes(), index < count};
  }

  /// Empty if it is to be tuned.
  std::string_view reasonToSkip(func::FuncOp function, func::CallOp call,
                                const kernel::Kernel &fixed) const {
    if (givenScheduleOf(kernel::Kernel(function), compileOptions.schedules).value_or(Schedule()))
      return "it has a schedule of yours";
    if (llvm::any_of(call.getOperands(),
                     [](Value buffer) { return buffer.getDefiningOp<kernel::FaultOp>(); }))
      return "it only checks indices";
    if (indirect::findIn(function) != nullptr)
      return "a sort or a scatter has no choices";
    if (llvm::any_of(fixed.reads(), [&](kernel::ReadOp read) {
          return read.getBuffer() == fixed.write().getBuffer();
        }))
      return "it reads another part of the array that it writes";
    if (llvm::any_of(fixed.axes(), [](const Axis &axis) { return axis.size == 0; }))
      return "it is empty";
    return "";
  }

  Status add(func::FuncOp function, func::CallOp call) {
    SymbolValues values;
    for (const int symbol : kernel::symbolsOf(function))
      values[symbol] = symbols[symbol];
    OwningOpRef<func::FuncOp> fixed = kernel::withSymbols(function, values);
    const kernel::Kernel kernel(*fixed);
    const std::string name = function.getName().str();
    Subject subject{{name}, labelOf(name, kernel), placesOf(function)};
    subject.note = reasonToSkip(function, call, kernel);
    if (!subject.note.empty()) {
      subjects.push_back(std::move(subject));
      return {};
    }
    const std::string digest = digestOf(function);
    if (const auto [known, isNew] = places.try_emplace(digest, subjects.size()); !isNew) {
      subjects[known->second].names.push_back(name);
      llvm::append_range(subjects[known->second].places, subject.places);
      return {};
    }

    const bool isCpu = targets.front().backend == BackendKind::Cpu;
    subject.task = {.kernel = kernel::namelessText(*fixed),
                    .allowTf32 = compileOptions.allowTf32,
                    .threads = compileOptions.threads,
                    .device = isCpu ? "cpu" : options.device};
    for (const Value operand : call.getOperands())
      subject.task.buffers.push_back(rangeOf(operand));
    // The copy has a context of its own, so the program is free for other threads meanwhile.
    TW_TRY(const std::shared_ptr<const LoneKernel> lone, LoneKernel::of(subject.task));
    subject.owned.push_back(lone);
    for (const Target &target : targets) {
      TW_TRY(RecordKey key, recordKeyOf(digest, values, target, compileOptions));
      TW_CHECK(addLane(subject, *lone, target, std::move(key)));
    }
    subjects.push_back(std::move(subject));
    return {};
  }

  Status addLane(Subject &subject, const LoneKernel &lone, const Target &target, RecordKey key) {
    TW_TRY(const std::shared_ptr<const Backend> backend, lone.backendFor(target));
    subject.owned.push_back(backend);
    const std::vector<GuardedSchedule> defaults = backend->defaultSchedules(lone.kernel());
    const Schedule &standard =
        llvm::find_if(defaults, [](const GuardedSchedule &choice) {
          return llvm::all_of(choice.guards, [](const Guard &guard) { return guard.holds({}); });
        })->schedule;
    OwningOpRef<func::FuncOp> rewritten = backend->rewriteFor(standard, lone.kernel());
    const IterationSpace axes =
        rewritten ? kernel::Kernel(*rewritten).space() : lone.kernel().space();
    subject.lanes.push_back(
        {std::move(key), toJson(standard),
         Search(backend->searchSpace(lone.kernel()), axes, standard, options.seed)});
    return {};
  }

  ModuleOp module;
  const Signature &signature;
  const SourceLines &lines;
  const CompileOptions &compileOptions;
  const TuneOptions &options;
  std::vector<Target> targets;
  std::vector<int64_t> symbols;
  std::vector<Subject> subjects;
  std::map<std::string, size_t> places; // among those, by digest
};

/// 0 stands for no time.
double leastOf(double a, double b) { return a == 0 || b == 0 ? a + b : std::min(a, b); }

} // namespace

int64_t Lane::trialCount() const {
  return std::ssize(trials) - std::ranges::count(trials, Outcome::Refused, &Trial::outcome);
}

double Lane::bestSeconds() const {
  double best = 0;
  for (const Trial &trial : trials)
    best = leastOf(best, trial.seconds);
  return best;
}

const Trial *Lane::trialOf(const std::string &schedule) const {
  const auto found = std::ranges::find(trials, schedule, &Trial::schedule);
  return found == trials.end() ? nullptr : &*found;
}

void Lane::add(const Trial &trial) {
  const auto known = std::ranges::find(trials, trial.schedule, &Trial::schedule);
  if (known == trials.end())
    search.learn(trials.emplace_back(trial));
  else if (trial.outcome != known->outcome &&
           (trial.outcome == Outcome::Wrong || known->outcome == Outcome::Hung))
    search.learn(*known = trial);
  if (winner && winner->schedule == trial.schedule && trial.outcome == Outcome::Wrong)
    winner.reset();
}

double Subject::bestSeconds() const {
  double best = 0;
  for (const Lane &lane : lanes)
    best = leastOf(best, lane.bestSeconds());
  return best;
}

Result<std::vector<Subject>> subjectsOf(const graph::Program &program,
                                        const CompileOptions &compileOptions,
                                        const TuneOptions &options) {
  TW_TRY(const std::vector<Outlined> functions, outline({&program, 1}, compileOptions));
  return Collector(functions.front(), compileOptions, options).run();
}

Result<std::map<std::string, int64_t>> symbolsFor(const Signature &signature,
                                                  std::span<const ArrayView> arguments) {
  TW_TRY(const std::vector<int64_t> values, runtime::bindSymbols(signature, arguments));
  std::map<std::string, int64_t> symbols;
  for (auto [name, value] : llvm::zip(signature.symbols, values))
    symbols[name] = value;
  for (auto [parameter, array] : llvm::zip(signature.arguments, arguments))
    for (auto [stride, value] : llvm::zip(parameter.strides, array.strides))
      if (const std::optional<int> symbol = stride.asSymbol(); symbol && values[*symbol] == 0)
        symbols[signature.symbols[*symbol]] = value;
  return symbols;
}

} // namespace tw::tune
