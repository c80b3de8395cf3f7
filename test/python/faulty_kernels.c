// Preloaded into the tuner's workers, this swaps the kernels that they load for faulty ones. The
// kernel must be a matmul of f32 on one thread, whose third operand is its result.
//
// FAULT_PLAN names a file with a letter for each candidate but the default, of which each load
// takes the last. With SLOW_DEFAULT set, the default sleeps in each call.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef void Kernel(const uint64_t *operands, int64_t first, int64_t end, void *scratch);

static uint64_t defaultHash; // A worker loads the default first.
static int isDefault;
static Kernel *defaultKernel;
static Kernel *candidateKernel;
static char fault;

static void slowKernel(const uint64_t *operands, int64_t first, int64_t end, void *scratch) {
  usleep(5000);
  defaultKernel(operands, first, end, scratch);
}

static void faultyKernel(const uint64_t *operands, int64_t first, int64_t end, void *scratch) {
  float *result = (float *)operands[2];
  if (fault == 'c')
    raise(SIGSEGV);
  while (fault == 'h')
    pause();
  if (fault != 'n') // That one does nothing, and so is the fastest.
    candidateKernel(operands, first, end, scratch);
  if (fault == 'w') // one element, away from all edges
    result[20111] += 0.01F;
  if (fault == 'o')
    result[-1] = 0;
}

static char takeFault(void) {
  const char *plan = getenv("FAULT_PLAN");
  const int file = plan ? open(plan, O_RDWR) : -1;
  const off_t last = lseek(file, -1, SEEK_END);
  char letter = '.';
  if (last >= 0 && (read(file, &letter, 1) != 1 || ftruncate(file, last) != 0))
    abort();
  close(file);
  return letter;
}

static void *original(const char *name) { return dlvsym(RTLD_NEXT, name, "GLIBC_2.34"); }

void *dlopen(const char *path, int flags) {
  FILE *file = path && strncmp(path, "/proc/", 6) == 0 ? fopen(path, "rb") : NULL;
  if (file) {
    uint64_t hash = 1;
    for (int byte; (byte = getc(file)) != EOF;)
      hash = hash * 1099511628211U + byte;
    fclose(file);
    defaultHash = defaultHash ? defaultHash : hash;
    isDefault = hash == defaultHash;
  }
  return ((void *(*)(const char *, int))original("dlopen"))(path, flags);
}

void *dlsym(void *library, const char *name) {
  void *found = ((void *(*)(void *, const char *))original("dlsym"))(library, name);
  if (strcmp(name, "kernel") != 0)
    return found;
  if (isDefault) {
    defaultKernel = found;
    return getenv("SLOW_DEFAULT") ? (void *)slowKernel : found;
  }
  candidateKernel = found;
  fault = takeFault();
  return fault == '.' ? found : (void *)faultyKernel;
}
