#include "backend/nvidia/warpgroup/Ring.h"

using namespace mlir;

namespace tw::nvidia {

Value Ring::at(Value stage, int64_t stride) const {
  return thread.builder.createOrFold<arith::AddIOp>(
      shared, thread.builder.createOrFold<arith::MulIOp>(stage, thread.i32(stride)));
}

Ring::Position Ring::next(Position position) const {
  simt::CodeBuilder &builder = thread.builder;
  const Value stage = arith::AddIOp::create(builder, position.stage, thread.i32(1));
  const Value wraps =
      arith::CmpIOp::create(builder, arith::CmpIPredicate::eq, stage, thread.i32(plan.stages));
  return {arith::SelectOp::create(builder, wraps, thread.i32(0), stage),
          arith::XOrIOp::create(builder, position.parity, thread.resize(wraps, stage.getType()))};
}

Ring::Position Ring::skip(Position position, Value stages) const {
  simt::CodeBuilder &builder = thread.builder;
  const Value stage = arith::AddIOp::create(builder, position.stage, stages);
  const Value laps = arith::DivUIOp::create(builder, stage, thread.i32(plan.stages));
  return {arith::RemUIOp::create(builder, stage, thread.i32(plan.stages)),
          arith::XOrIOp::create(builder, position.parity,
                                arith::AndIOp::create(builder, laps, thread.i32(1)))};
}

} // namespace tw::nvidia
