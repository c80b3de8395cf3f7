// Stages in shared memory, as one thread walks them. Each has a barrier that says it is full, and
// one that says it is empty. Their phases count the laps.
#pragma once

#include "backend/simt/Thread.h"

namespace tw::nvidia {

inline constexpr int64_t kMbarrierBytes = 8;

class Ring {
public:
  /// In bytes from the start of shared memory.
  struct Place {
    int64_t stages;
    int64_t stageBytes;
    int64_t start;
    int64_t barrierStart;

    int64_t end() const { return start + stages * stageBytes; }
    int64_t barrierEnd() const { return barrierStart + 2 * stages * kMbarrierBytes; }
  };
  /// Both are i32.
  struct Position {
    mlir::Value stage;
    mlir::Value parity;
  };

  Ring(const simt::Thread &thread, Place place, mlir::Value shared)
      : thread(thread), place(place), shared(shared) {}

  simt::Address full(mlir::Value stage) const {
    return {at(stage, kMbarrierBytes), place.barrierStart};
  }
  simt::Address empty(mlir::Value stage) const {
    return {at(stage, kMbarrierBytes), place.barrierStart + place.stages * kMbarrierBytes};
  }
  simt::Address tiles(mlir::Value stage) const {
    return {at(stage, place.stageBytes), place.start};
  }

  /// A stage is empty once `releases` arrivals have said so.
  void initialize(int64_t releases) const;
  /// For the producer: waits until the stage is empty, and says how many bytes will fill it.
  void acquire(Position position, int64_t bytes) const;
  void awaitFull(Position position) const;

  /// A new barrier counts as having ended an odd phase, so the producer's first lap does not wait.
  Position firstOfProducer() const { return {thread.i32(0), thread.i32(1)}; }
  Position firstOfConsumer() const { return {thread.i32(0), thread.i32(0)}; }
  Position next(Position position) const;
  Position skip(Position position, mlir::Value stages) const;

private:
  mlir::Value at(mlir::Value stage, int64_t stride) const;

  const simt::Thread &thread;
  Place place;
  mlir::Value shared;
};

} // namespace tw::nvidia
