// Threads that work together: shuffles, votes, barriers, atomics and fences.
#include <cuda_fp16.h>

#define KERNEL extern "C" __global__ void
constexpr unsigned kAll = ~0U;

KERNEL shuffles(const double *in, double *out, int width) {
  const int t = threadIdx.x;
  out[t] = __shfl_up_sync(kAll, in[t], 3, width);
  out[32 + t] = __shfl_down_sync(kAll, in[t], 3, width);
  out[64 + t] = __shfl_xor_sync(kAll, in[t], 5, width);
  out[96 + t] = __shfl_sync(kAll, in[t], 7 * t + 1, width);
}

// Each eighth of the warp votes among itself, and the odd lanes of the last one have left.
KERNEL votes(const int *in, int (*out)[8]) {
  const int t = threadIdx.x;
  if (t >= 24 && t % 2)
    return;
  const unsigned group = (t < 24 ? 0xFFU : 0x55U) << t / 8 * 8;
  int allEqual;
  out[t][0] = __ballot_sync(group, in[t] > 0);
  out[t][1] = __all_sync(group, in[t] > 0);
  out[t][2] = __any_sync(group, in[t] > 0);
  out[t][3] = __match_any_sync(group, in[t]);
  __match_all_sync(group, in[t], &allEqual);
  out[t][4] = allEqual;
  out[t][5] = __reduce_add_sync(group, in[t]);
  out[t][6] = __reduce_min_sync(group, in[t]);
  out[t][7] = __reduce_xor_sync(group, in[t]);
}

KERNEL meet_across_branches(const int *in, int *out) {
  const int t = threadIdx.x;
  if (t % 2) {
    out[32 + t] = __activemask();
    asm volatile("shfl.sync.bfly.b32 %0, %1, 1, 31, -1; // odd" : "=r"(out[t]) : "r"(in[t]));
  } else {
    asm volatile("shfl.sync.bfly.b32 %0, %1, 1, 31, -1; // even" : "=r"(out[t]) : "r"(-in[t]));
  }
  for (int turn = 0; turn < in[t] % 5; ++turn)
    atomicAdd(&out[96], 1);
  out[64 + t] = __activemask();
}

KERNEL count_in_block(const int *in, int *out) {
  const bool isPositive = in[threadIdx.x] > 0;
  out[0] = __syncthreads_count(isPositive);
  out[1] = __syncthreads_and(isPositive);
  out[2] = __syncthreads_or(isPositive);
}

KERNEL atomics(const int *in, int *ints, unsigned long long *wide, float *single, double *twice, __half2 *halves) {
  __shared__ int bins[8];
  const int value = in[blockIdx.x * blockDim.x + threadIdx.x];
  if (threadIdx.x < 8)
    bins[threadIdx.x] = 0;
  __syncthreads();
  atomicAdd(&bins[value & 7], 1);
  __syncthreads();
  if (threadIdx.x < 8)
    atomicAdd(&ints[threadIdx.x], bins[threadIdx.x]);
  atomicMin(&ints[8], value);
  atomicMax(&ints[9], value);
  atomicXor(&ints[10], value);
  atomicInc((unsigned *)&ints[11], 6);
  atomicDec((unsigned *)&ints[12], 6);
  atomicAdd(&wide[0], (unsigned long long)value << 24);
  atomicMax(&wide[1], (unsigned long long)value);
  atomicAdd(single, float(value));
  atomicAdd(twice, value / 4.0);
  atomicAdd(halves, __floats2half2_rn(1, value & 1));
}

// Every thread takes the lock, so lanes of one warp spin while another of its lanes holds it.
KERNEL locked_sum(const int *in, int *lock, int *sum) {
  while (atomicCAS(lock, 0, 1) != 0)
    ;
  __threadfence(); // acquire
  *sum += in[blockIdx.x * blockDim.x + threadIdx.x];
  __threadfence(); // release
  atomicExch(lock, 0);
}

// The last block to finish adds up the sums of all.
KERNEL two_level_sum(const int *in, int *partial, unsigned *finished, int *total) {
  __shared__ int sums[64];
  __shared__ bool isLast;
  const int t = threadIdx.x;
  sums[t] = in[blockIdx.x * 64 + t];
  __syncthreads(); // loaded
  for (int half = 32; half > 0 && t < 32; half /= 2) {
    if (t < half)
      sums[t] += sums[t + half];
    __syncwarp(); // halved
  }
  if (t == 0) {
    partial[blockIdx.x] = sums[0];
    __threadfence(); // release
    isLast = atomicAdd(finished, 1) == gridDim.x - 1;
    __threadfence(); // acquire
  }
  __syncthreads(); // decided
  if (isLast && t < gridDim.x)
    atomicAdd(total, partial[t]);
}

// Warp 1 hands batches to warp 0 through two named barriers, which warp 2 has no part in.
KERNEL hand_over(const int *in, int *out, int batches) {
  __shared__ int box[32];
  const int lane = threadIdx.x % 32;
  for (int batch = 0; batch < batches; ++batch)
    if (threadIdx.x / 32 == 1) {
      asm volatile("bar.sync 2, 64;" ::: "memory"); // emptied
      box[lane] = in[32 * batch + lane];
      asm volatile("bar.arrive 1, 64;" ::: "memory"); // filled
    } else if (threadIdx.x < 32) {
      asm volatile("bar.arrive 2, 64;" ::: "memory"); // emptied
      asm volatile("bar.sync 1, 64;" ::: "memory"); // filled
      out[32 * batch + lane] = box[31 - lane];
    }
}
