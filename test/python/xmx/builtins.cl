// A reference definition of Intel's matrix builtins, for a device that lacks them. It follows
//
//   cl_intel_subgroup_matrix_multiply_accumulate, for subgroups of 16
//   cl_intel_subgroup_matrix_multiply_accumulate_tf32
//   cl_intel_subgroup_2d_block_io, and SPV_INTEL_2d_block_io for which work-item gets what
//
// The functions have the signatures that those give, so a call with another name or other types
// does not link. Loops stay rolled, which keeps the driver's work small.
#pragma OPENCL EXTENSION cl_khr_fp16 : enable

#define BUILTIN __attribute__((overloadable))
#define ROLLED _Pragma("nounroll")
#define LANES 16

// Each work-item has one column of b and of the sums. Of each row of a, it has the 16 bits at its
// own place. b is packed from the low bits up.
#define MULTIPLY(name, A, B, Sums, parts, Part, widen)                                             \
  BUILTIN Sums intel_sub_group_##name(A a, B b, Sums sums) {                                       \
    ROLLED for (int lane = 0; lane < LANES; ++lane) {                                              \
      const ushort8 left = as_ushort8(intel_sub_group_shuffle(as_uint4(a), lane));                 \
      const ushort8 right = as_ushort16(b)[lane];                                                  \
      for (int part = 0; part < parts; ++part) {                                                   \
        const ushort shift = 8 * part;                                                             \
        sums += widen(left >> shift, (A)0) * widen(right >> shift, (Part)0);                       \
      }                                                                                            \
    }                                                                                              \
    return sums;                                                                                   \
  }

static BUILTIN int8 from_byte(ushort8 bits, short8 is_signed) {
  return convert_int8(as_char8(convert_uchar8(bits)));
}
static BUILTIN int8 from_byte(ushort8 bits, ushort8 is_unsigned) {
  return convert_int8(convert_uchar8(bits));
}
#define FROM_F16(bits, sign) convert_float8(as_half8(bits))
#define FROM_BF16(bits, sign) as_float8(convert_uint8(bits) << 16)

MULTIPLY(f16_f16_matrix_mad_k16, short8, int8, float8, 1, short8, FROM_F16)
MULTIPLY(bf16_bf16_matrix_mad_k16, short8, int8, float8, 1, short8, FROM_BF16)
MULTIPLY(i8_i8_matrix_mad_k32, short8, int8, int8, 2, short8, from_byte)
MULTIPLY(i8_u8_matrix_mad_k32, short8, uint8, int8, 2, ushort8, from_byte)
MULTIPLY(u8_i8_matrix_mad_k32, ushort8, int8, int8, 2, short8, from_byte)
MULTIPLY(u8_u8_matrix_mad_k32, ushort8, uint8, int8, 2, ushort8, from_byte)

// The first 8 work-items have the even rows of a, and the others the odd ones. Only 10 bits of each
// fraction take part.
BUILTIN float8 intel_sub_group_tf32_tf32_matrix_mad_k8(float4 a, float8 b, float8 sums) {
  ROLLED for (int k = 0; k < 8; ++k) {
    uint8 left;
    left.even = intel_sub_group_shuffle(as_uint4(a), k);
    left.odd = intel_sub_group_shuffle(as_uint4(a), 8 + k);
    sums += as_float8(left & 0xffffe000) * as_float(as_uint(b[k]) & 0xffffe000);
  }
  return sums;
}

typedef struct {
  global uchar *base;
  int width, height, pitch;
  int2 coord;
  int bytes; // of an element
} Region;

// The extension's restrictions, with the same operands in all work-items.
static bool is_defined(Region r) {
  const ulong mixed = (ulong)r.base + 3 * r.width + 5 * r.height + 7 * r.pitch + 11 * r.coord.x +
                      13 * r.coord.y;
  return (get_sub_group_size() == LANES) & (r.coord.x * r.bytes % 4 == 0) &
         ((ulong)r.base % 64 == 0) & (r.width >= 64) & (r.width <= 1 << 24) & (r.width % 4 == 0) &
         (r.height > 0) & (r.height <= 1 << 24) & (r.pitch >= r.width) & (r.pitch % 16 == 0) &
         (sub_group_broadcast(mixed, 0) == mixed);
}

static uint element_at(Region r, int row, int column) {
  const int y = r.coord.y + row;
  const int x = (r.coord.x + column) * r.bytes;
  if (x < 0 || x >= r.width || y < 0 || y >= r.height)
    return 0;
  global uchar *at = r.base + (long)y * r.pitch + x;
  return r.bytes == 1 ? *at : r.bytes == 2 ? *(global ushort *)at : *(global uint *)at;
}

enum Kind { PLAIN, TRANSFORM, TRANSPOSE };

// Value number `index` of a work-item, in a block that starts at column `first`.
static uint value_of(Region r, enum Kind kind, int rows, int columns, int first, int index) {
  const int lane = get_sub_group_local_id();
  const int width = kind == TRANSPOSE ? rows : columns;
  const int joined = kind == TRANSFORM ? 4 / r.bytes : max(width / LANES, 1);
  uint value = 0;
  for (int part = 0; part < joined; ++part) {
    const int place = width > LANES ? (index * LANES + lane) * joined + part : index * LANES + lane;
    const int row = place / width;
    const int column = place % width;
    value |= (kind == TRANSPOSE   ? element_at(r, column, first + row)
              : kind == TRANSFORM ? element_at(r, row * joined + part, first + column)
                                  : element_at(r, row, first + column))
             << 8 * r.bytes * part;
  }
  return value;
}

// Where the behaviour is undefined, all bits are set: a NaN, or a wrong integer.
#define READ(name, kind, bits, rows, columns, blocks, T)                                           \
  BUILTIN void intel_sub_group_2d_block_##name##_##bits##b_##rows##r##columns##x##blocks##c(       \
      global void *base, int width, int height, int pitch, int2 coord, private T *destination) {   \
    const Region r = {base, width, height, pitch, coord, bits / 8};                                \
    const int each = rows * columns * r.bytes / LANES / sizeof(T);                                 \
    const T poison = is_defined(r) ? 0 : -1;                                                       \
    ROLLED for (int at = 0; at < each * blocks; ++at) {                                            \
      destination[at] = poison | value_of(r, kind, rows, columns, at / each * columns, at % each); \
    }                                                                                              \
  }

// It has no result to spoil, so it ends the process. It reads the block's last element, which must
// exist if it is in bounds.
#define PREFETCH(rows)                                                                             \
  BUILTIN void intel_sub_group_2d_block_prefetch_16b_##rows##r16x2c(                               \
      global void *base, int width, int height, int pitch, int2 coord) {                           \
    const Region r = {base, width, height, pitch, coord, 2};                                       \
    volatile uint last = element_at(r, rows - 1, 31);                                              \
    if (!is_defined(r))                                                                            \
      *(volatile global int *)0 = 0;                                                               \
  }

#define WITH_ROWS(rows)                                                                            \
  READ(read, PLAIN, 8, rows, 32, 1, ushort)                                                        \
  READ(read, PLAIN, 16, rows, 16, 1, ushort)                                                       \
  READ(read, PLAIN, 32, rows, 8, 1, uint)                                                          \
  READ(read, PLAIN, 32, rows, 16, 1, uint)                                                         \
  PREFETCH(rows)

PREFETCH(1)
WITH_ROWS(2)
WITH_ROWS(4)
WITH_ROWS(8)
WITH_ROWS(16)
WITH_ROWS(32)
READ(read_transform, TRANSFORM, 8, 32, 16, 1, uint)
READ(read_transform, TRANSFORM, 8, 32, 16, 2, uint)
READ(read_transform, TRANSFORM, 16, 16, 16, 1, uint)
READ(read_transform, TRANSFORM, 16, 16, 16, 2, uint)
READ(read_transpose, TRANSPOSE, 32, 16, 8, 1, uint)
