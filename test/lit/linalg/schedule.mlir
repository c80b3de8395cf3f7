// RUN: tilewright compile %s --emit tile | FileCheck %s
// RUN: tilewright opt %s --canonicalize | tilewright compile - -x mlir --emit tile | FileCheck %s
// RUN: tilewright opt %s | FileCheck %s --check-prefix KEPT
// RUN: %against_numpy %s %t
// RUN: %against_numpy %s %t --device sim

// CHECK: scf.for {{.*}} to %c40 step %c4 {
// CHECK:   scf.for {{.*}} to %c48 step %c16 {
// CHECK:     scf.for {{.*}} to %c20 step %c1 {
// CHECK:       scf.for {{.*}} step %c1 {
// CHECK:         tile.dot {{.*}} to tensor<1x16xf32>
// CHECK:       } {tile.unroll = 4
// CHECK: scf.for {{.*}} = %c40 to %c43 step %c1 {
// CHECK:   scf.for {{.*}} to %c20 step %c1 {
// CHECK:     scf.for {{.*}} to %c48 step %c1 {
// CHECK:   } {tile.unroll = 2

// KEPT: loop.schedule = {"m[:40]" = {"n", "r", "m#4" = {"unroll"}, "n#16" = {"vectorize"}}, "m[40:]" = {"r" = {"unroll" = 2}, "n"}}

// NUMPY: scheduled(a=f32(43, 20), b=f32(20, 48), c=f32(43, 48)) -> c + a @ b
func.func @scheduled(%a: memref<43x20xf32>, %b: memref<20x48xf32>, %c: memref<43x48xf32>) {
  linalg.matmul {
    loop.dims = ["m", "n", "r"],
    loop.schedule = {
      "m[:40]" = {"n", "r", "m#4" = {"unroll"}, "n#16" = {"vectorize"}},
      "m[40:]" = {"r" = {"unroll" = 2}, "n"}
    }
  } ins(%a, %b : memref<43x20xf32>, memref<20x48xf32>) outs(%c : memref<43x48xf32>)
  return
}
