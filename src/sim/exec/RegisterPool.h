// The registers of a block, as setmaxnreg moves them. A warp that asks for more than the others
// have given up waits until they do.
#pragma once

#include "sim/exec/Warpgroup.h"

namespace tw::sim {

class RegisterPool {
public:
  /// Null if the kernel does not say how many registers it starts with. ptxas then drops
  /// setmaxnreg.
  static RegisterPool *of(Block &block);
  RegisterPool(Block &block, int initialCount);

  void resize(Warp &warp, int count, bool increases);
  /// For a block that has ended.
  void checkGroupsAgree();
  std::string describeWait(const Warp &warp) const;

private:
  struct Request {
    int count;
    const Step *step;
  };
  struct Share {
    int held;
    int wanted;
    size_t requests = 0;
  };

  void serveWaitingWarps();

  Block &block;
  /// Like all counts here, for each lane.
  int spare = 0;
  std::vector<Share> shares;                 // by warp
  std::vector<std::vector<Request>> history; // by warpgroup
};

} // namespace tw::sim
