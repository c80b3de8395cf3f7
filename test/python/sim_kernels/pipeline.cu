// C = A B in f16, as a tuned kernel does it: two stages of cp.async, ldmatrix and mma.sync.
// A block of 4 warps makes 64 x 64 of C. K may be any multiple of 8; the copies pad it with zeros.
constexpr int kSide = 64, kDepth = 32, kPadding = 8;

struct __align__(16) Stage {
  short a[kSide][kDepth + kPadding];
  short b[kDepth][kSide + kPadding];
};

__device__ unsigned inShared(const void *pointer) { return __cvta_generic_to_shared(pointer); }

__device__ void copy(short *to, const short *from, bool isInside) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(inShared(to)), "l"(from), "r"(isInside ? 16 : 0));
}

extern "C" __global__ void matmul(const short *a, const short *b, float *c, int n, int k) {
  __shared__ Stage stages[2];
  const int lane = threadIdx.x % 32, top = threadIdx.x / 32 * 16;
  a += blockIdx.y * kSide * k;
  b += blockIdx.x * kSide;
  const auto fetch = [&](int first) {
    Stage &stage = stages[first / kDepth % 2];
    for (int i = threadIdx.x * 8; i < kSide * kDepth; i += 128 * 8) {
      copy(&stage.a[i / kDepth][i % kDepth], a + i / kDepth * k + first + i % kDepth, first + i % kDepth < k);
      copy(&stage.b[i / kSide][i % kSide], b + (first + i / kSide) * n + i % kSide, first + i / kSide < k);
    }
    asm volatile("cp.async.commit_group;"); // committed
  };

  float sums[kSide / 8][4] = {};
  fetch(0);
  for (int first = 0; first < k; first += kDepth) {
    fetch(first + kDepth);
    asm volatile("cp.async.wait_group 1;"); // arrived
    __syncthreads(); // visible
    const Stage &stage = stages[first / kDepth % 2];
    for (int step = 0; step < kDepth; step += 16) {
      unsigned x[4], y[2];
      asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                   : "=r"(x[0]), "=r"(x[1]), "=r"(x[2]), "=r"(x[3])
                   : "r"(inShared(&stage.a[top + lane % 16][step + lane / 16 * 8])));
      for (int tile = 0; tile < kSide / 8; ++tile) {
        float *sum = sums[tile];
        asm volatile("ldmatrix.sync.aligned.m8n8.x2.trans.shared.b16 {%0, %1}, [%2];"
                     : "=r"(y[0]), "=r"(y[1])
                     : "r"(inShared(&stage.b[step + lane % 16][tile * 8])));
        asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                     : "+f"(sum[0]), "+f"(sum[1]), "+f"(sum[2]), "+f"(sum[3])
                     : "r"(x[0]), "r"(x[1]), "r"(x[2]), "r"(x[3]), "r"(y[0]), "r"(y[1]));
      }
    }
    __syncthreads(); // consumed
  }

  c += (blockIdx.y * kSide + top + lane / 4) * n + blockIdx.x * kSide + lane % 4 * 2;
  for (int tile = 0; tile < kSide / 8; ++tile)
    for (int i = 0; i < 4; ++i)
      c[i / 2 * 8 * n + tile * 8 + i % 2] = sums[tile][i];
}
