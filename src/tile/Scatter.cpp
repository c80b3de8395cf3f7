#include "tile/Cells.h"
#include "tile/IndirectStages.h"

using namespace mlir;

namespace tw::tile {

void emitScatter(Stages &stages, Rest rest, const Formulas &outer, indirect::SendOp send) {
  const kernel::Kernel &kernel = stages.kernel;
  IndexBuilder &builder = stages.builder;
  const int along = kernel.outerCount();
  const kernel::AxisSet varying =
      kernel.axesOf(send.getPlace()) | kernel.axesOf(send.getCondition());
  std::vector<Loop> nest(rest.loops.begin(), rest.loops.end());
  nest.push_back({stages.axes[along].name, 1});
  Dims dims;
  for (const int axis : outer.dims())
    if ((varying & kernel::axisBit(axis)) != 0)
      nest.push_back({stages.axes[axis].name, 1});
    else
      dims.push_back(axis);

  stages.loops.emitAll(nest, outer.ranges(), [&](const Ranges &ranges) {
    Formulas single = outer.at(ranges, {});
    const Expr place = scalarOf(builder, single.evaluate(send.getPlace()));
    builder.when(scalarOf(builder, single.evaluate(send.getCondition())).value(), [&] {
      Formulas here = single.at(ranges, dims);
      Array target = here.arrayOf(kernel.write());
      target.shift = builder.mul(toIndex(builder, place),
                                 builder.valueOf(std::exchange(target.strides[along], 0)));
      Value update = here.evaluate(send.getValue());
      if (const std::optional<StringRef> name = send.getCombiner())
        update = stages.join(*kernel::symbolizeCombiner(*name), here.load(target, dims), update);
      here.define(send, update);
      here.store(here.evaluate(kernel.write().getValue()), target);
    });
  });
}

} // namespace tw::tile
