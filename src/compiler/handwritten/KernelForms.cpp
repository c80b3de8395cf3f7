#include "compiler/handwritten/KernelForms.h"

#include "backend/handwritten/Toolchain.h"
#include "frontend/Calls.h"
#include "graph/Diagnostics.h"

using namespace mlir;

namespace tw::handwritten {
namespace {

enum class Change : uint8_t { Narrowed, Inlined, Loaded, TensorMap };

struct Form {
  struct Parameter {
    unsigned index;
    Change change;
    TypedAttr constant; // that is inlined
    bool operator==(const Parameter &) const = default;
  };
  std::vector<Parameter> parameters; // those that change
  std::array<int32_t, 3> cluster;
  bool operator==(const Form &) const = default;
};

/// MLIR checks a launch's operands against a gpu.func, but not against an llvm.func.
bool fits(const HostValue &argument, Type type, bool isLowered) {
  if (std::holds_alternative<View>(argument))
    return isa<MemRefType, LLVM::LLVMPointerType>(type);
  if (std::holds_alternative<TensorMapOf>(argument))
    return !isLowered || isa<LLVM::LLVMPointerType>(type);
  if (std::holds_alternative<FloatArgument>(argument))
    return type.isFloat();
  if (sizeOf(argument))
    return type.isIndex() || (type.isInteger() && type.getIntOrFloatBitWidth() <= 64);
  if (const auto *constant = std::get_if<TypedAttr>(&argument))
    return constant->getType() == type;
  return std::holds_alternative<Stored>(argument) && !isLowered;
}

/// Also turns the arguments into what that form takes.
Result<Form> formFor(PlannedLaunch &launch) {
  const std::vector<unsigned> starts = parameterStarts(launch);
  if (starts.back() != launch.kernel.getNumArguments())
    return fail(ErrorKind::Type, "the kernel has {} parameters, and the arguments make {}",
                launch.kernel.getNumArguments(), starts.back())
        .note("an llvm.func takes each memref as its descriptor's fields, or each as a pointer");
  Form form{.cluster = launch.cluster};
  for (auto [argument, index] : llvm::zip(launch.arguments, starts)) {
    const Type type = launch.kernel.getArgumentTypes()[index];
    if (!fits(argument, type, isa<LLVM::LLVMFuncOp>(launch.kernel)))
      return fail(ErrorKind::Type, "a launch cannot pass this value as a {}", printed(type));
    if (const auto *stored = std::get_if<Stored>(&argument)) {
      form.parameters.push_back({index, Change::Loaded});
      argument = View(stored->cell);
    } else if (const auto *constant = std::get_if<TypedAttr>(&argument);
               constant && !bitsOf(*constant)) {
      form.parameters.push_back({index, Change::Inlined, *constant});
      argument = SizeExpr(0);
    } else if (std::holds_alternative<FloatArgument>(argument) && !type.isF64()) {
      form.parameters.push_back({index, Change::Narrowed});
    } else if (std::holds_alternative<TensorMapOf>(argument)) {
      form.parameters.push_back({index, Change::TensorMap});
    }
  }
  return form;
}

void change(FunctionOpInterface kernel, const Form::Parameter &parameter) {
  BlockArgument argument = kernel.getArgument(parameter.index);
  const Type type = argument.getType();
  ImplicitLocOpBuilder builder =
      ImplicitLocOpBuilder::atBlockBegin(kernel.getLoc(), &kernel.front());
  Value replacement;
  switch (parameter.change) {
  case Change::Narrowed:
    argument.setType(builder.getF64Type());
    replacement = arith::TruncFOp::create(builder, type, argument);
    break;
  case Change::Inlined:
    argument.setType(builder.getI64Type());
    replacement = arith::ConstantOp::create(builder, parameter.constant);
    break;
  case Change::Loaded:
    argument.setType(MemRefType::get({}, type));
    replacement = memref::LoadOp::create(builder, argument, ValueRange());
    break;
  case Change::TensorMap: // The array's address stays in its place.
    std::ignore = kernel.insertArgument(kernel.getNumArguments(), type, {}, argument.getLoc());
    replacement = kernel.getArgument(kernel.getNumArguments() - 1);
    break;
  }
  argument.replaceAllUsesExcept(replacement, replacement.getDefiningOp());
  const auto types = llvm::to_vector(kernel.front().getArgumentTypes());
  kernel.setType(kernel.cloneTypeWith(ArrayRef(types).take_front(kernel.getNumArguments()), {}));
}

void giveForm(FunctionOpInterface kernel, const Form &form) {
  for (const Form::Parameter &parameter : form.parameters)
    change(kernel, parameter);
  Builder builder(kernel);
  if (const int64_t maps =
          std::ranges::count(form.parameters, Change::TensorMap, &Form::Parameter::change))
    kernel->setAttr(kTensorMapsAttr, builder.getI64IntegerAttr(maps));
  if (form.cluster != std::array{1, 1, 1}) {
    builder.getContext()->loadDialect<NVVM::NVVMDialect>();
    kernel->setAttr(NVVM::NVVMDialect::getClusterDimAttrName(),
                    builder.getDenseI32ArrayAttr(form.cluster));
  }
}

/// Each iteration of an unrolled loop has made kernels of its own.
void mergeEqualKernels(std::span<HostPlan> plans, gpu::GPUModuleOp hostKernels) {
  std::map<std::string, FunctionOpInterface> byText;
  for (HostPlan &plan : plans)
    for (PlannedLaunch &launch : plan.launches) {
      if (launch.kernel->getParentOp() != hostKernels)
        continue;
      std::string text;
      llvm::raw_string_ostream stream(text);
      launch.kernel->print(stream, OpPrintingFlags().assumeVerified().useLocalScope());
      const auto [kept, isNew] = byText.try_emplace(std::move(text), launch.kernel);
      if (isNew)
        launch.kernel.setName(fmt::format("{}_{}", launch.kernel.getName().str(), byText.size()));
      else
        std::exchange(launch.kernel, kept->second).erase();
    }
}

} // namespace

Status adaptKernels(std::span<HostPlan> plans, gpu::GPUModuleOp hostKernels) {
  mergeEqualKernels(plans, hostKernels);
  struct Use {
    Form form;
    std::vector<PlannedLaunch *> launches;
  };
  llvm::MapVector<Operation *, std::vector<Use>> uses;
  for (HostPlan &plan : plans)
    for (PlannedLaunch &launch : plan.launches) {
      const Result<Form> form = formFor(launch);
      if (!form)
        return frontend::placeAt(form.error(), launch.location);
      std::vector<Use> &known = uses[launch.kernel];
      const auto same = std::ranges::find(known, *form, &Use::form);
      (same == known.end() ? known.emplace_back(*form) : *same).launches.push_back(&launch);
    }

  // The first form takes the kernel itself, once the others have their copies.
  for (auto &[original, forms] : uses)
    for (const Use &use : llvm::reverse(forms)) {
      auto kernel =
          cast<FunctionOpInterface>(&use == &forms.front() ? original : original->clone());
      if (kernel != original)
        SymbolTable(original->getParentOp()).insert(kernel);
      giveForm(kernel, use.form);
      for (PlannedLaunch *launch : use.launches)
        launch->kernel = kernel;
    }
  return {};
}

bool takesBarePointers(const PlannedLaunch &launch) {
  auto lowered = dyn_cast<LLVM::LLVMFuncOp>(launch.kernel);
  if (!lowered)
    return false;
  const auto maps = lowered->getAttrOfType<IntegerAttr>(kTensorMapsAttr);
  return lowered.getNumArguments() == launch.arguments.size() + (maps ? maps.getInt() : 0);
}

std::vector<unsigned> parameterStarts(const PlannedLaunch &launch) {
  const bool expands = isa<LLVM::LLVMFuncOp>(launch.kernel) && !takesBarePointers(launch);
  std::vector<unsigned> starts{0};
  for (const HostValue &argument : launch.arguments) {
    const auto *view = std::get_if<View>(&argument);
    starts.push_back(starts.back() + (view && expands ? 3 + 2 * view->sizes.size() : 1));
  }
  return starts;
}

std::optional<int64_t> bitsOf(TypedAttr constant) {
  if (!isa<IntegerAttr, FloatAttr>(constant))
    return std::nullopt;
  const APInt bits = isa<FloatAttr>(constant)
                         ? cast<FloatAttr>(constant).getValue().bitcastToAPInt()
                         : cast<IntegerAttr>(constant).getValue();
  if (bits.getBitWidth() > 64 || (bits.getBitWidth() == 64 && bits.isMinSignedValue()))
    return std::nullopt;
  return static_cast<int64_t>(bits.getZExtValue());
}

} // namespace tw::handwritten
