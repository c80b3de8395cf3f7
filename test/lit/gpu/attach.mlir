// RUN: tilewright opt %s --nvvm-attach-target='module=^gemm chip=sm_90a O=3' \
// RUN:   --rocdl-attach-target='module=scan|sort chip=gfx942' --xevm-attach-target | FileCheck %s
// CHECK: @gemm [#nvvm.target<O = 3, chip = "sm_90a">, #xevm.target]
// CHECK: @scan [#nvvm.target<chip = "sm_80">, #rocdl.target<chip = "gfx942">, #xevm.target]
// CHECK: @sort [#xevm.target, #rocdl.target<chip = "gfx942">]

// Equal targets are kept once, even where they are no neighbours.
// RUN: tilewright opt %s --xevm-attach-target=chip=pvc --nvvm-attach-target=chip=sm_80 \
// RUN:   | FileCheck %s --check-prefix=ONCE
// ONCE: @scan [#nvvm.target<chip = "sm_80">, #xevm.target<chip = "pvc">] {

// RUN: tilewright opt %s \
// RUN:   --nvvm-attach-target='chip=sm_70 features=+ptx80 fast ftz=true l=a,b ptxas-cmd-options="-v -g"' \
// RUN:   --rocdl-attach-target='wave64=false daz finite-only unsafe-math correct-sqrt=0 abi=500 l=c' \
// RUN:   --xevm-attach-target='O=1 triple=spirv64v1.5 cmd-options={-a -b} l=d l=e' \
// RUN:   | FileCheck %s --check-prefix=OPTIONS
// OPTIONS: @gemm [#nvvm.target<chip = "sm_70", features = "+ptx80", flags = {fast, ftz, "ptxas-cmd-options" = ["-v", "-g"]}, link = ["a", "b"]>,
// OPTIONS-SAME: #rocdl.target<abi = "500", flags = {daz, finite_only, no_wave64, unsafe_math, unsafe_sqrt}, link = ["c"]>,
// OPTIONS-SAME: #xevm.target<O = 1, triple = "spirv64v1.5", flags = {"cmd-options" = ["-a", "-b"]}, linkFiles = ["d", "e"]>]

// RUN: exits 1 tilewright opt %s --nvvm-attach-target='module=(' > %t
// RUN: exits 1 tilewright opt %s --nvvm-attach-target='module=conv' >> %t
// RUN: exits 1 tilewright opt %s --nvvm-attach-target='chip=' >> %t
// RUN: exits 1 tilewright opt %s --rocdl-attach-target='chip=gfx1' >> %t
// RUN: exits 1 tilewright opt %s --xevm-attach-target='chip=arc' >> %t
// RUN: exits 1 tilewright opt %s --xevm-attach-target='O=9' >> %t
// RUN: exits 1 tilewright opt %s --xevm-attach-target='fast' >> %t
// RUN: exits 1 tilewright check %s --attach 'xe triple=amdgcn' >> %t
// RUN: exits 1 tilewright check %s --attach 'xe cmd-options="-g' >> %t
// RUN: exits 1 tilewright check %s --attach 'xe l=missing.bc' >> %t
// RUN: exits 1 tilewright check %s --attach 'rocm:gfx942 features=+magic' >> %t
// RUN: exits 1 tilewright check %s --attach 'rocm:gfx942 wave64=false' >> %t
// RUN: exits 1 tilewright check %s --attach 'module=gemm' >> %t
// RUN: exits 1 tilewright check %s --attach cpu >> %t
// RUN: exits 1 tilewright check %s >> %t
// RUN: exits 1 tilewright check %examples/dense.mlir --attach xe >> %t
// RUN: FileCheck %s --check-prefix=BAD < %t
// BAD: error: module=( is not a regex
// BAD: error: module=conv matches no gpu.module
// BAD: note: the modules are: gemm, scan, sort
// BAD: error: unknown chip '' for the cuda backend
// BAD: error: unknown chip 'gfx1' for the rocm backend
// BAD: error: unknown chip 'arc' for the xe backend
// BAD: error: O is 0, 1, 2 or 3, not '9'
// BAD: error: there is no option 'fast' for xe targets
// BAD: error: 'amdgcn' is not a triple for xevm
// BAD: error: the value of 'cmd-options' opens a " and never closes it
// BAD: error: cannot link the library missing.bc for xe:bmg
// BAD: error: LLVM knows no feature '+magic'
// BAD: error: wave64 is off, but the waves of rocm:gfx942 have 64 lanes
// BAD: error: an attachment starts with its target
// BAD: error: a gpu.module cannot be compiled for the cpu backend
// BAD: attach.mlir:{{[0-9]+}}:1: error: the gpu.module 'gemm' has no target
// BAD: error: there is no gpu.module to attach a target to

// --attach adds to a module's own targets, and -t takes their place.
// RUN: tilewright check %s --attach 'rocm:gfx90a module=m$' | FileCheck %s --check-prefix=ADDED
// ADDED:      gemm: ok for rocm:gfx90a
// ADDED-NEXT: scan: ok for cuda:sm_80
// ADDED-NEXT: sort: ok for xe:bmg
// RUN: tilewright check %s -t cuda:sm_86 --attach 'xevm chip=pvc module=scan' \
// RUN:   | FileCheck %s --check-prefix=REPLACED
// REPLACED:      gemm: ok for cuda:sm_86
// REPLACED-NEXT: scan: ok for cuda:sm_86
// REPLACED-NEXT: scan: ok for xe:pvc
// REPLACED-NEXT: sort: ok for cuda:sm_86
// REPLACED-NOT:  ok

// RUN: tilewright check %examples/dense.mlir -t cpu -t cuda:sm_80 | FileCheck %s --check-prefix=TENSORS
// TENSORS: dense: ok for cpu:
// TENSORS: dense: ok for cuda:sm_80

gpu.module @gemm {}
gpu.module @scan [#nvvm.target<chip = "sm_80">] {}
gpu.module @sort [#xevm.target] {}
