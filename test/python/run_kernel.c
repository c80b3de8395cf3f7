// Runs one CPU kernel with no C library, so that it builds for any architecture with clang alone.
// Standard input is the offsets of 8 operands, then their bytes. All of it comes back afterwards.

void KERNEL(const long *operands, long firstProgram, long endProgram, void *scratch);

#ifdef __aarch64__
enum { Read = 63, Write = 64, Exit = 93 };
static long call(long number, long a, void *b, long c) {
  register long x8 __asm__("x8") = number, x0 __asm__("x0") = a, x2 __asm__("x2") = c;
  register void *x1 __asm__("x1") = b;
  __asm__ volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2) : "memory");
  return x0;
}
#else
enum { Read = 0, Write = 1, Exit = 60 };
static long call(long number, long a, void *b, long c) {
  __asm__ volatile("syscall" : "+a"(number) : "D"(a), "S"(b), "d"(c) : "rcx", "r11", "memory");
  return number;
}
#endif

static _Alignas(64) char memory[1 << 24], scratch[1 << 24];

void start(void) {
  long size = 0;
  for (long got; (got = call(Read, 0, memory + size, (long)sizeof memory - size)) > 0;)
    size += got;
  long operands[8];
  for (int index = 0; index < 8; ++index)
    operands[index] = (long)memory + ((long *)memory)[index];
  KERNEL(operands, 0, 1, scratch);
  for (long done = 0; done < size;)
    done += call(Write, 1, memory + done, size - done);
  call(Exit, 0, 0, 0);
}
