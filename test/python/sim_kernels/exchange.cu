// The two blocks of a cluster pass their values to each other, in three asynchronous ways.
#include <cuda/ptx>

namespace ptx = cuda::ptx;

template <typename T>
__device__ T *inOtherBlock(T *own) {
  return static_cast<T *>(__cluster_map_shared_rank(own, blockIdx.x ^ 1));
}

extern "C" __global__ void __cluster_dims__(2) exchange(const int *x, int *y) {
  __shared__ alignas(16) int own[64], copied[64], stored[64];
  __shared__ cuda::std::uint64_t loaded, received;
  const unsigned t = threadIdx.x;
  if (t == 0) {
    ptx::mbarrier_init(&loaded, 64);
    ptx::mbarrier_init(&received, 1);
  }
  __cluster_barrier_arrive();
  __cluster_barrier_wait();

  asm volatile("cp.async.ca.shared.global [%0], [%1], 4;" ::"r"(
                   unsigned(__cvta_generic_to_shared(&own[t]))),
               "l"(&x[64 * blockIdx.x + t])
               : "memory");
  ptx::cp_async_mbarrier_arrive_noinc(&loaded);
  while (!ptx::mbarrier_try_wait_parity(&loaded, 0))
    ;
  ptx::st_async(inOtherBlock(&stored[t]), own[63 - t], inOtherBlock(&received));
  if (t == 0) {
    ptx::mbarrier_arrive_expect_tx(ptx::sem_release, ptx::scope_cluster, ptx::space_shared,
                                   &received, sizeof(copied) + sizeof(stored));
    ptx::cp_async_bulk(ptx::space_cluster, ptx::space_shared, inOtherBlock(copied), own,
                       sizeof(own), inOtherBlock(&received));
  }
  while (!ptx::mbarrier_try_wait_parity(&received, 0))
    ;
  y[64 * blockIdx.x + t] = 1000 * copied[t] + stored[t];
  __cluster_barrier_arrive();
  __cluster_barrier_wait();
}
