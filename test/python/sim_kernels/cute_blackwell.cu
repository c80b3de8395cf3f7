// Products on sm_100a, C = A B^T, with 64 columns and 64 terms. CuTe makes every layout and
// descriptor.
#include <cute/tensor.hpp>

#include <cute/arch/tmem_allocator_sm100.hpp>
#include <cutlass/arch/barrier.h>

using namespace cute;
constexpr auto K = UMMA::Major::K;
constexpr auto MN = UMMA::Major::MN;

struct alignas(64) TensorMap {
  char bytes[128];
};

template <class Atom, class T, class Partition>
__device__ auto inShared(T *storage, Partition shape) {
  return make_tensor(make_smem_ptr(storage), UMMA::tile_to_mma_shape(Atom{}, shape));
}

template <int rows, class T>
__device__ auto inGlobal(T *first) {
  return make_tensor(make_gmem_ptr(first), make_layout(Shape<Int<rows>, _64>{}, LayoutRight{}));
}

template <class Mma, class A, class B, class Sums>
__device__ void multiply(Mma mma, const A &left, const B &right, Sums sums) {
  Tensor a = mma.make_fragment_A(left);
  Tensor b = mma.make_fragment_B(right);
  mma.accumulate_ = UMMA::ScaleOut::Zero;
  for (int k = 0; k < size<2>(a); ++k) {
    gemm(mma, a(_, _, k), b(_, _, k), sums);
    mma.accumulate_ = UMMA::ScaleOut::One;
  }
}

template <class Load, class Sums, class Result>
__device__ void storeSums(const Sums &sums, Result result) {
  auto load = make_tmem_copy(Load{}, sums);
  auto own = load.get_slice(threadIdx.x);
  Tensor values = make_tensor<typename Result::value_type>(shape(own.partition_D(result)));
  copy(load, own.partition_S(sums), values);
  cutlass::arch::fence_view_async_tmem_load();
  copy(values, own.partition_D(result));
}

// The threads fill shared memory themselves.
template <class Instruction, class AtomA, class AtomB, class Load, class T, class Sum>
__device__ void fillAndMultiply(const T *a, const T *b, Sum *c) {
  auto mma = make_tiled_mma(Instruction{});
  auto whole = mma.get_slice(0);
  constexpr int kRows = decltype(tile_size<0>(mma))::value;
  extern __shared__ __align__(1024) char storage[];
  __shared__ uint64_t done;
  __shared__ uint32_t address;
  Tensor fromA = whole.partition_A(inGlobal<kRows>(a));
  Tensor fromB = whole.partition_B(inGlobal<64>(b));
  Tensor left = inShared<AtomA>((T *)storage, partition_shape_A(mma, Shape<Int<kRows>, _64>{}));
  Tensor right = inShared<AtomB>((T *)storage + kRows * 64, partition_shape_B(mma, Shape<_64, _64>{}));
#pragma unroll 1
  for (int i = threadIdx.x; i < size(left); i += blockDim.x) {
    left(i) = fromA(i);
    if (i < size(right))
      right(i) = fromB(i);
  }
  TMEM::Allocator1Sm allocator;
  if (threadIdx.x < 32)
    allocator.allocate(64, &address);
  if (threadIdx.x == 0)
    initialize_barrier(done, 1);
  tma_store_fence();
  __syncthreads();

  Tensor result = whole.partition_C(inGlobal<kRows>(c));
  Tensor sums = whole.make_fragment_C(result);
  sums.data() = address;
  if (threadIdx.x < 32) {
    multiply(mma, left, right, sums);
    cutlass::arch::umma_arrive(&done);
  }
  wait_barrier(done, 0);
  storeSums<Load>(sums, result);
  __syncthreads();
  if (threadIdx.x < 32)
    allocator.free(address, 64);
}

#define PRODUCT(name, kind, T, Sum, rows, majorA, swizzleA, majorB, swizzleB, load)                \
  extern "C" __global__ void name(const T *a, const T *b, Sum *c) {                                \
    fillAndMultiply<SM100_MMA_##kind##_SS<T, T, Sum, rows, 64, majorA, majorB>,                            \
            UMMA::Layout_##majorA##_##swizzleA##_Atom<T>,                                          \
            UMMA::Layout_##majorB##_##swizzleB##_Atom<T>, SM100_TMEM_LOAD_##load>(a, b, c);        \
  }

PRODUCT(unswizzled, F16BF16, half_t, float, 128, K, INTER, MN, INTER, 16dp64b4x)
PRODUCT(short_rows, F16BF16, bfloat16_t, float, 64, MN, SW32, K, SW32, 16dp256b2x)
PRODUCT(half_sums, F16BF16, half_t, half_t, 128, K, SW64, MN, SW128, 32dp32b4x_16b)
PRODUCT(wide_units, TF32, tfloat32_t, float, 128, MN, SW128_32B, K, SW128, 16dp128b2x)
PRODUCT(integers, S8, int8_t, int32_t, 128, MN, SW128, MN, SW64, 16dp32b8x)

// Two blocks multiply as one. Each fetches half of A and of B, and signals the first's barrier.
template <int rows>
__device__ void pair(const TensorMap &a, const TensorMap &b, float *c) {
  using Atom = UMMA::Layout_K_SW128_Atom<half_t>;
  auto mma = make_tiled_mma(SM100_MMA_F16BF16_2x1SM_SS<half_t, half_t, float, rows, 64, K, K>{});
  const int rank = block_rank_in_cluster();
  __shared__ alignas(1024) half_t storageA[rows / 2 * 64], storageB[32 * 64];
  __shared__ uint64_t full;
  __shared__ uint64_t done;
  __shared__ uint32_t address;
  TMEM::Allocator2Sm allocator;
  if (threadIdx.x < 32)
    allocator.allocate(64, &address);
  if (threadIdx.x == 0) {
    initialize_barrier(full, 1);
    initialize_barrier(done, 1);
  }
  cluster_sync();

  if (threadIdx.x == 0) {
    constexpr auto kHint = uint64_t(TMA::CacheHintSm100::EVICT_NORMAL);
    if (rank == 0)
      set_barrier_transaction_bytes(full, 2 * (sizeof(storageA) + sizeof(storageB)));
    SM100_TMA_2SM_LOAD_2D::copy(&a, &full, kHint, storageA, 0, rank * rows / 2);
    SM100_TMA_2SM_LOAD_2D::copy(&b, &full, kHint, storageB, 0, rank * 32);
  }
  auto own = mma.get_slice(rank);
  Tensor result = own.partition_C(inGlobal<rows>(c));
  Tensor sums = own.make_fragment_C(result);
  sums.data() = address;
  if (rank == 0 && threadIdx.x < 32) {
    wait_barrier(full, 0);
    multiply(mma, inShared<Atom>(storageA, partition_shape_A(mma, Shape<Int<rows>, _64>{})),
             inShared<Atom>(storageB, partition_shape_B(mma, Shape<_64, _64>{})), sums);
    cutlass::arch::umma_arrive_multicast_2x1SM(&done, 3);
  }
  wait_barrier(done, 0);
  storeSums<SM100_TMEM_LOAD_32dp32b8x>(sums, result);
  cluster_sync();
  if (threadIdx.x < 32)
    allocator.free(address, 64);
}

#define PAIR(rows)                                                                                 \
  extern "C" __global__ void pair_##rows(const __grid_constant__ TensorMap a,                      \
                                         const __grid_constant__ TensorMap b, float *c) {          \
    pair<rows>(a, b, c);                                                                           \
  }

PAIR(128)
PAIR(256)
