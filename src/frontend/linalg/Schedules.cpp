#include "frontend/linalg/Schedules.h"

#include "frontend/MlirText.h"
#include "frontend/linalg/ScheduleText.h"
#include "graph/Diagnostics.h"
#include "graph/Kernel.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"

using namespace mlir;

namespace tw::frontend {
namespace {

constexpr StringLiteral kDims = "loop.dims";

Result<std::vector<std::string>> namesIn(Attribute dims) {
  auto list = dyn_cast_if_present<ArrayAttr>(dims);
  if (!list || !llvm::all_of(list, llvm::IsaPred<StringAttr>))
    return fail(ErrorKind::Schedule, "a schedule needs {}, a list of names for the op's axes",
                kDims.str());
  const auto names = list.getAsValueRange<StringAttr>();
  for (const StringRef name : names)
    TW_CHECK(checkName(name));
  return std::vector<std::string>(names.begin(), names.end());
}

IterationSpace spaceOf(linalg::LinalgOp op, const std::vector<std::string> &names) {
  IterationSpace space{.kernel = printed(op->getName())};
  for (auto [loop, size, kind] :
       llvm::enumerate(op.getStaticLoopRanges(), op.getIteratorTypesArray()))
    space.axes.push_back({loop < names.size() ? names[loop] : fmt::format("#{}", loop),
                          ShapedType::isStatic(size) ? size : SizeExpr::symbol(0),
                          kind == utils::IteratorType::reduction});
  return space;
}

/// One loop for each axis, in their order.
Entry plainLoops(const std::vector<std::string> &names, const SourceLocation &location) {
  Entry description{kDims.str(), location, Entry::Kind::Dictionary};
  for (const std::string &name : names)
    description.entries.push_back({name, location});
  return description;
}

Status attachSchedule(Operation *op, ArrayRef<Entry> written) {
  auto structured = dyn_cast<linalg::LinalgOp>(op);
  if (!structured || structured.getNumDpsInits() != 1)
    return fail(ErrorKind::Schedule, "'{}' takes no schedule", printed(op->getName()))
        .note("a structured linalg op with one output does");
  TW_TRY(const std::vector<std::string> names, namesIn(op->getAttr(kDims)));
  Entry description = plainLoops(names, sourceLocationOf(op->getLoc()));
  if (const Attribute given = op->getAttr(kScheduleKey)) {
    auto number = dyn_cast<IntegerAttr>(given);
    if (!number || number.getValue().uge(written.size()))
      return fail(ErrorKind::Schedule, "{} must be a dictionary", kScheduleKey.str());
    description = written[number.getInt()];
  }
  const IterationSpace space = spaceOf(structured, names);
  TW_TRY(const Schedule schedule,
         followDescription(description, Spelling::Attribute, names, space));

  Builder builder(op->getContext());
  op->setAttr(kernel::kAxesAttr,
              builder.getStrArrayAttr(llvm::map_to_vector(
                  space.axes, [](const Axis &axis) { return StringRef(axis.name); })));
  op->setAttr(kernel::kScheduleAttr, builder.getStringAttr(toJson(schedule)));
  return {};
}

} // namespace

Status attachSchedules(ModuleOp module, ArrayRef<Entry> written) {
  Status status;
  module.walk([&](Operation *op) {
    if (!status || (!op->hasAttr(kDims) && !op->hasAttr(kScheduleKey)))
      return;
    if (status = attachSchedule(op, written); !status)
      status = Failure(status.error()).at(sourceLocationOf(op->getLoc()));
  });
  return status;
}

} // namespace tw::frontend
