// Control flow and state spaces, in C++ that needs no CUDA headers.
#define KERNEL extern "C" __global__ void
#define OUTLINED __device__ __attribute__((noinline))

__device__ int self() { return blockIdx.x * blockDim.x + threadIdx.x; }

KERNEL collatz(const unsigned *start, int *steps, int count) {
  if (self() >= count)
    return;
  int taken = 0;
  for (unsigned long long n = start[self()]; n != 1; ++taken)
    n = n % 2 ? 3 * n + 1 : n / 2;
  steps[self()] = taken;
}

KERNEL sort_rows(short *rows, int length) {
  short sorted[40];
  short *row = rows + self() * length;
  for (int i = 0; i < length; ++i) {
    int place = i;
    for (; place > 0 && sorted[place - 1] > row[i]; --place)
      sorted[place] = sorted[place - 1];
    sorted[place] = row[i];
  }
  for (int i = 0; i < length; ++i)
    row[i] = sorted[i];
}

struct Pair {
  double sum;
  signed char depth;
};

OUTLINED Pair fibonacci(int n, Pair from) {
  if (n < 2)
    return {from.sum + n, from.depth};
  ++from.depth;
  const Pair left = fibonacci(n - 1, from);
  return {fibonacci(n - 2, {left.sum, from.depth}).sum, left.depth};
}

KERNEL recurse(const int *n, double *sums, int *depths) {
  const Pair result = fibonacci(n[self()], {0.5, -3});
  sums[self()] = result.sum;
  depths[self()] = result.depth;
}

__device__ int squares[8] = {0, 1, 4, 9, 16, 25, 36, 49};
__device__ int *upper_squares = squares + 4;
__constant__ int negatives[4] = {-1, -2, -3};

OUTLINED int read_anywhere(const int *values, int index) { return values[index]; }

KERNEL spaces(const int *global, int *out) {
  __shared__ int shared[64];
  const int t = threadIdx.x;
  int local[4] = {t, 2 * t, 3 * t, 4 * t};
  shared[t] = 1000 + t;
  __syncthreads();
  const int *all[] = {global, shared, local, upper_squares, negatives};
  out[t] = read_anywhere(all[t % 5], t % 4);
}

KERNEL choose(const int *choices, int *out) {
  int *mine = out + 2 * self();
  switch (choices[self()]) {
  case 0: mine[0] = 5; break;
  case 1: mine[1] = 6; break;
  case 2: mine[0] += 7;
  case 3: mine[1] += mine[0]; break;
  case 4: mine[0] *= mine[1]; break;
  case 5: mine[1] /= 3; break;
  case 6: mine[0] ^= 9; break;
  default: mine[0] = mine[1] = -1;
  }
}

struct Affine {
  float scale;
  long long shifts[3];
};

KERNEL coordinates(Affine affine, double *out) {
  const int block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  const int index = ((block * blockDim.z + threadIdx.z) * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
  out[index] = double(affine.scale) * index + affine.shifts[threadIdx.y];
}

struct Shape {
  __device__ virtual int area(int side) const = 0;
};
struct Square : Shape {
  __device__ int area(int side) const override { return side * side; }
};
struct Cube : Shape {
  __device__ int area(int side) const override { return 6 * side * side; }
};

OUTLINED int area_of(const Shape &shape, int side) { return shape.area(side); }

KERNEL areas(int *out) { out[self()] = self() % 3 ? area_of(Square(), self()) : area_of(Cube(), self()); }

// A compiler may read all four floats of each aligned group, even the one past the array's end.
KERNEL sum_triples(const float *in, float *out) {
  const auto *triple = static_cast<const float *>(__builtin_assume_aligned(in + 4 * self(), 16));
  out[self()] = triple[0] + triple[1] + triple[2];
}
