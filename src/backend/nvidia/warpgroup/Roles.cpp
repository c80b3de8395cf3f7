#include "backend/nvidia/warpgroup/Roles.h"

#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace tw::simt;
using arith::CmpIPredicate;

namespace tw::nvidia {

Frame::Shape Roles::shapeOf(const WarpgroupPlan &plan) {
  Shape shape{.consumerWarps = plan.consumerWarps(),
              .warpsPerTile = plan.warps,
              .cluster = plan.cluster,
              .sharedBytes = plan.sharedBytes(),
              .maps = {plan.lhs.map(), plan.rhs.map()}};
  if (plan.result)
    shape.maps.push_back(plan.result->map());
  return shape;
}

void Roles::start() {
  ring.emplace(host->thread, Ring::Place{plan.stages, plan.stageBytes(), 0, plan.barrierStart()},
               shared);
  initializeBarriers([&] { initializeRings(); });
}

void Roles::produce() {
  const Thread &thread = host->thread;
  position = ring->firstOfProducer();
  Pieces nothing;
  forEachProgram(block, 1, [&] {
    forEachDepthTile(nothing, [&] {
      ring->acquire(position, plan.lhs.tileBytes() / plan.lhs.lines() * plan.lhs.boxLines +
                                  plan.rhs.tileBytes());
      const Value stage = ring->tiles(position.stage).base;
      const Address full = ring->full(position.stage);
      fetch(plan.lhs, maps[0], {stage}, full);
      fetch(plan.rhs, maps[1], {stage, plan.lhs.tileBytes()}, full, plan.cluster);
    });
  });
  // The block has to stay for as long as the others may arrive at its barriers.
  if (plan.cluster > 1)
    repeat(thread.i32(0), thread.i32(plan.stages), thread.i32(1), nothing, [&](Value) {
      async->wait(ring->empty(position.stage), position.parity);
      position = ring->next(position);
    });
}

Status Roles::consume(Block &body) {
  const Thread &thread = host->thread;
  team = plan.teams == 1 ? thread.i32(0)
                         : arith::DivUIOp::create(*builder, warp, thread.i32(plan.warps));
  position = ring->firstOfConsumer();
  const Value first = builder->createOrFold<arith::AddIOp>(
      block, builder->createOrFold<arith::MulIOp>(blockCount, team));
  Status status;
  forEachProgram(first, plan.teams, [&] {
    if (plan.teams > 1)
      awaitTurn();
    status = lowerProgram(body);
  });
  if (plan.result)
    async->awaitSourcesOfStores(0);
  return status;
}

bool Roles::lower(Operation *op) {
  tile::DotOp dot = plan.dot;
  scf::ForOp loop = plan.loop;
  if (op == loop || op == dot) {
    const Value start = loop ? loop.getInitArgs().front() : dot.getAccumulator();
    host->define(op->getResult(0), accumulate(host->piecesOf(start)));
  } else if (op == plan.store && plan.result) {
    ResultStore{*host, *plan.result, plan.resultStart(), plan.resultBuffers, maps[2], shared, warp}
        .emit(plan.store, layoutOf(dot));
  } else {
    return lowerProgramId(op);
  }
  return true;
}

/// Waits until the other team has begun all products of the program before, and skips its stages.
void Roles::awaitTurn() {
  const Thread &thread = host->thread;
  const Value hasPrevious = arith::CmpIOp::create(*builder, CmpIPredicate::ne, program, block);
  when(hasPrevious, [&] { async->awaitTurn(team); });
  Value stages = thread.i32(1);
  if (scf::ForOp loop = plan.loop) {
    const llvm::SaveAndRestore<Value> previous(
        program, arith::SubIOp::create(*builder, program, blockCount));
    const Value length =
        arith::IndexCastOp::create(*builder, builder->getI32Type(),
                                   arith::SubIOp::create(*builder, evaluate(loop.getUpperBound()),
                                                         evaluate(loop.getLowerBound())));
    stages = arith::DivUIOp::create(
        *builder, arith::AddIOp::create(*builder, length, thread.i32(plan.depth - 1)),
        thread.i32(plan.depth));
  }
  position =
      ring->skip(position, arith::SelectOp::create(*builder, hasPrevious, stages, thread.i32(0)));
}

void Roles::passTurn() const {
  if (plan.teams == 1)
    return;
  const Value next = arith::AddIOp::create(*builder, program, blockCount);
  when(arith::CmpIOp::create(*builder, CmpIPredicate::ult, next, programCount),
       [&] { async->passTurn(team); });
}

void Roles::forEachProgram(Value first, int64_t stride, function_ref<void()> body) {
  Pieces nothing;
  repeat(first, programCount,
         builder->createOrFold<arith::MulIOp>(blockCount, host->thread.i32(stride)), nothing,
         [&](Value number) {
           program = number;
           body();
         });
}

void Roles::forEachDepthTile(Pieces &carried, function_ref<void()> body) {
  const auto visit = [&] {
    body();
    position = ring->next(position);
  };
  if (plan.loop)
    repeatAs(plan.loop, boundsOf(plan.loop), carried, visit);
  else
    visit();
}

} // namespace tw::nvidia
