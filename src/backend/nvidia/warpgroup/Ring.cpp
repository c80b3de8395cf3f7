#include "backend/nvidia/warpgroup/Ring.h"

#include "backend/nvidia/warpgroup/AsyncInstructions.h"

using namespace mlir;

namespace tw::nvidia {

Value Ring::at(Value stage, int64_t stride) const {
  return thread.builder.createOrFold<arith::AddIOp>(
      shared, thread.builder.createOrFold<arith::MulIOp>(stage, thread.i32(stride)));
}

void Ring::initialize(int64_t releases) const {
  const AsyncInstructions async(thread.builder);
  for (int64_t stage = 0; stage < place.stages; ++stage) {
    async.initialize(full(thread.i32(stage)), 1);
    async.initialize(empty(thread.i32(stage)), releases);
  }
}

void Ring::acquire(Position position, int64_t bytes) const {
  const AsyncInstructions async(thread.builder);
  async.wait(empty(position.stage), position.parity);
  async.arriveAndExpect(full(position.stage), bytes);
}

void Ring::awaitFull(Position position) const {
  AsyncInstructions(thread.builder).wait(full(position.stage), position.parity);
}

Ring::Position Ring::next(Position position) const {
  simt::CodeBuilder &builder = thread.builder;
  const Value stage = arith::AddIOp::create(builder, position.stage, thread.i32(1));
  const Value wraps =
      arith::CmpIOp::create(builder, arith::CmpIPredicate::eq, stage, thread.i32(place.stages));
  return {arith::SelectOp::create(builder, wraps, thread.i32(0), stage),
          arith::XOrIOp::create(builder, position.parity, thread.resize(wraps, stage.getType()))};
}

Ring::Position Ring::skip(Position position, Value stages) const {
  simt::CodeBuilder &builder = thread.builder;
  const Value stage = arith::AddIOp::create(builder, position.stage, stages);
  const Value laps = arith::DivUIOp::create(builder, stage, thread.i32(place.stages));
  return {arith::RemUIOp::create(builder, stage, thread.i32(place.stages)),
          arith::XOrIOp::create(builder, position.parity,
                                arith::AndIOp::create(builder, laps, thread.i32(1)))};
}

} // namespace tw::nvidia
