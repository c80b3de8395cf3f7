// D = A B + 2 C through NVIDIA's wmma API, with one warp for each tile of D.
#include <cuda_bf16.h>
#include <mma.h>

using namespace nvcuda::wmma;

template <int M, int N, int K, typename Operand, typename In, typename Out>
__device__ void product(const In *a, const In *bT, Out *c, int n, int k) {
  fragment<matrix_a, M, N, K, Operand, row_major> left;
  fragment<matrix_b, M, N, K, Operand, col_major> right;
  fragment<accumulator, M, N, K, Out> sum;
  Out *tile = c + blockIdx.y * M * n + blockIdx.x * N;
  load_matrix_sync(sum, tile, n, mem_row_major);
  for (Out &element : sum.x)
    element += element;
  for (int step = 0; step < k; step += K) {
    load_matrix_sync(left, a + blockIdx.y * M * k + step, k);
    load_matrix_sync(right, bT + blockIdx.x * N * k + step, k);
    mma_sync(sum, left, right, sum);
  }
  store_matrix_sync(tile, sum, n, mem_row_major);
}

#define PRODUCT(name, M, N, K, Operand, In, Out)                                                   \
  extern "C" __global__ void name##_##M##x##N(const In *a, const In *bT, Out *c, int n, int k) {   \
    product<M, N, K, Operand>(a, bT, c, n, k);                                                     \
  }

PRODUCT(f16, 16, 16, 16, __half, __half, float)
PRODUCT(f16, 32, 8, 16, __half, __half, float)
PRODUCT(f16, 8, 32, 16, __half, __half, float)
PRODUCT(all_f16, 16, 16, 16, __half, __half, __half)
PRODUCT(bf16, 16, 16, 16, __nv_bfloat16, __nv_bfloat16, float)
PRODUCT(bf16, 8, 32, 16, __nv_bfloat16, __nv_bfloat16, float)
PRODUCT(tf32, 16, 16, 8, precision::tf32, float, float)
PRODUCT(f64, 8, 8, 4, double, double, double)
PRODUCT(s8, 16, 16, 16, signed char, signed char, int)
PRODUCT(u8, 32, 8, 16, unsigned char, unsigned char, int)
