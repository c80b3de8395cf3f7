// Products of f16 matrices on sm_90a, C = A B^T. CuTe makes every layout and descriptor.
#include <cute/tensor.hpp>
#include <cutlass/arch/barrier.h>
#include <cutlass/arch/reg_reconfig.h>
#include <cutlass/pipeline/sm90_pipeline.hpp>

using namespace cute;
using Square = Shape<_64, _64>;
constexpr auto K = GMMA::Major::K;
constexpr auto MN = GMMA::Major::MN;

struct alignas(64) TensorMap {
  char bytes[128];
};

template <class Mma, class A, class B, class C>
__device__ void multiply(Mma mma, const A &a, const B &b, C &sums) {
  warpgroup_fence_operand(sums);
  warpgroup_arrive();
  gemm(mma, a, b, sums);
  warpgroup_commit_batch();
  warpgroup_wait<0>();
  warpgroup_fence_operand(sums);
}

// 64 x 64 x 64. The threads fill shared memory themselves.
template <class Instruction, class AtomA, class AtomB>
__device__ void fillAndMultiply(const half_t *a, const half_t *b, float *c) {
  __shared__ alignas(1024) half_t storage[2][64 * 64];
  const auto rows = make_layout(Square{}, LayoutRight{});
  Tensor left = make_tensor(make_smem_ptr(storage[0]), tile_to_shape(AtomA{}, Square{}));
  Tensor right = make_tensor(make_smem_ptr(storage[1]), tile_to_shape(AtomB{}, Square{}));
#pragma unroll 1
  for (int i = threadIdx.x; i < size(rows); i += blockDim.x) {
    left(i) = a[rows(i)];
    right(i) = b[rows(i)];
  }
  tma_store_fence();
  __syncthreads();

  auto mma = make_tiled_mma(Instruction{});
  auto own = mma.get_slice(threadIdx.x);
  Tensor sums = partition_fragment_C(mma, Square{});
  clear(sums);
  Tensor factor = own.partition_fragment_A(left);
  if constexpr (is_same_v<typename decltype(factor)::value_type, half_t>)
    copy(own.partition_A(left), factor);
  multiply(mma, factor, own.partition_fragment_B(right), sums);
  copy(sums, own.partition_C(make_tensor(make_gmem_ptr(c), rows)));
}

#define PRODUCT(name, instruction, majorA, swizzleA, majorB, swizzleB)                             \
  extern "C" __global__ void name(const half_t *a, const half_t *b, float *c) {                    \
    fillAndMultiply<SM90_64x64x16_F32F16F16_##instruction<majorA, majorB>,                                 \
            GMMA::Layout_##majorA##_##swizzleA##_Atom<half_t>,                                     \
            GMMA::Layout_##majorB##_##swizzleB##_Atom<half_t>>(a, b, c);                           \
  }

PRODUCT(unswizzled, SS, K, INTER, MN, INTER)
PRODUCT(narrow, SS, MN, SW32, K, SW32)
PRODUCT(medium, SS, K, SW64, MN, SW64)
PRODUCT(from_registers, RS, K, SW128, MN, SW128)

// Two blocks of a cluster have 64 rows each, and each fetches half of B for both. The second
// warpgroup produces, and the first consumes.
extern "C" __global__ void __launch_bounds__(256, 2)
    pipelined(const __grid_constant__ TensorMap a, const __grid_constant__ TensorMap b,
              const __grid_constant__ TensorMap c, int steps) {
  using Pipeline = cutlass::PipelineTmaAsync<2>;
  __shared__ alignas(1024) half_t tiles[5][64 * 64];
  __shared__ uint64_t barriers[4];
  const auto tile = [](int index) {
    return make_tensor(make_smem_ptr(tiles[index]),
                       tile_to_shape(GMMA::Layout_K_SW128_Atom<half_t>{}, Square{}));
  };
  const bool produces = threadIdx.x >= 128;
  const int rank = block_rank_in_cluster();
  Pipeline::Params settings;
  settings.transaction_bytes = 2 * sizeof(tiles[0]);
  settings.role = produces ? Pipeline::ThreadCategory::Producer : Pipeline::ThreadCategory::Consumer;
  settings.is_leader = threadIdx.x == 128;
  settings.num_consumers = 128;
  Pipeline pipeline(reinterpret_cast<Pipeline::SharedStorage &>(barriers), settings, Shape<_2, _1, _1>{});
  cluster_sync();

  if (produces) {
    cutlass::arch::warpgroup_reg_dealloc<40>();
    if (!settings.is_leader)
      return;
    constexpr auto kHint = uint64_t(TMA::CacheHintSm90::EVICT_NORMAL);
    auto state = cutlass::make_producer_start_state<Pipeline>();
#pragma unroll 1
    for (int step = 0; step < steps; ++step, ++state) {
      pipeline.producer_acquire(state);
      uint64_t *full = pipeline.producer_get_barrier(state);
      SM90_TMA_LOAD_2D::copy(&a, full, kHint, tiles[state.index()], 64 * step, 64 * rank);
      SM90_TMA_LOAD_MULTICAST_2D::copy(&b, full, 3, kHint, &tiles[2 + state.index()][32 * 64 * rank],
                                       64 * step, 32 * rank);
    }
    return pipeline.producer_tail(state);
  }

  cutlass::arch::warpgroup_reg_alloc<216>();
  auto mma = make_tiled_mma(SM90_64x64x16_F32F16F16_SS<K, K>{});
  auto own = mma.get_slice(threadIdx.x);
  Tensor sums = partition_fragment_C(mma, Square{});
  clear(sums);
  Pipeline::PipelineState state;
#pragma unroll 1
  for (int step = 0; step < steps; ++step, ++state) {
    pipeline.consumer_wait(state);
    multiply(mma, own.partition_fragment_A(tile(state.index())),
             own.partition_fragment_B(tile(2 + state.index())), sums);
    pipeline.consumer_release(state);
  }

  Tensor halves = make_tensor_like<half_t>(sums);
  transform(sums, halves, [](float sum) { return half_t(sum); });
  auto store = make_tiled_copy_C(Copy_Atom<SM90_U32x4_STSM_N, half_t>{}, mma);
  auto share = store.get_slice(threadIdx.x);
  copy(store, share.retile_S(halves), share.partition_D(tile(4)));
  tma_store_fence();
  cutlass::arch::NamedBarrier::sync(128, 0);
  if (threadIdx.x == 0) {
    SM90_TMA_STORE_2D::copy(&c, tiles[4], 0, 64 * rank);
    tma_store_arrive();
    tma_store_wait<0>();
  }
}
