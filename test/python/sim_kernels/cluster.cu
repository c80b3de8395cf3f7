// Bulk copies, mbarriers and distributed shared memory, through NVIDIA's own headers.
#include <cuda/ptx>

namespace ptx = cuda::ptx;
using Barrier = cuda::std::uint64_t;

constexpr int kThreads = 64;

__device__ void synchronize_cluster() {
  ptx::barrier_cluster_arrive();
  ptx::barrier_cluster_wait();
}

// Each block fetches half of a row for both. Then it adds its neighbour's doubled copy to its own,
// and stores that.
extern "C" __global__ __cluster_dims__(2, 1, 1) void share(const int *x, int *y) {
  __shared__ alignas(16) int row[kThreads], doubled[kThreads], sums[kThreads];
  __shared__ Barrier full;
  const unsigned rank = ptx::get_sreg_cluster_ctarank(), t = threadIdx.x;
  if (t == 0)
    ptx::mbarrier_init(&full, 1);
  synchronize_cluster();
  if (t == 0) {
    ptx::mbarrier_arrive_expect_tx(ptx::sem_release, ptx::scope_cta, ptx::space_shared, &full,
                                   sizeof row);
    ptx::cp_async_bulk(ptx::space_cluster, ptx::space_global, row + rank * kThreads / 2,
                       x + blockIdx.x * kThreads / 2, sizeof row / 2, &full,
                       cuda::std::uint16_t{3});
  }
  while (!ptx::mbarrier_try_wait_parity(&full, 0))
    ;
  doubled[t] = 2 * row[t] + rank;
  synchronize_cluster();
  sums[t] = row[t] + static_cast<int *>(__cluster_map_shared_rank(doubled, rank ^ 1))[t];
  ptx::fence_proxy_async(ptx::space_shared);
  synchronize_cluster();
  if (t == 0) {
    ptx::cp_async_bulk(ptx::space_global, ptx::space_shared, y + blockIdx.x * kThreads, sums,
                       sizeof sums);
    ptx::cp_async_bulk_commit_group();
    ptx::cp_async_bulk_wait_group_read(ptx::n32_t<0>());
  }
}
