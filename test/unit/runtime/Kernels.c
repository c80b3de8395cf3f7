/* The CPU form of the kernel that Fixture.h describes. */
#include <math.h>
#include <stdint.h>
#include <string.h>

typedef struct {
  const float *from;
  float *to;
  double factor;
  const float *bias;
  int64_t columns, fromRow, fromColumn, toRow, toColumn;
} Operands;

void scale(const uint64_t *operands, int64_t firstRow, int64_t endRow, void *scratch) {
  Operands o;
  memcpy(&o, operands, sizeof o);
  const int aligned =
      (uintptr_t)scratch % 64 == 0 && ((uintptr_t)o.from | (uintptr_t)o.to) % 16 == 0;
  volatile float *staged = scratch; /* Threads that shared scratch would mix their values up. */
  for (int64_t row = firstRow; row < endRow; ++row)
    for (int64_t column = 0; column < o.columns; ++column) {
      *staged = o.from[row * o.fromRow + column * o.fromColumn];
      o.to[row * o.toRow + column * o.toColumn] =
          aligned ? SIGN * (*staged * (float)o.factor + *o.bias) : NAN;
    }
}
