// Each stage reads what the one before it printed.
// RUN: split-file %s %t
// RUN: tilewright opt %t/matmul.mlir --tw-outline -o %t/kernels.mlir
// RUN: FileCheck %s --check-prefix=KERNELS < %t/kernels.mlir
// RUN: tilewright opt %t/kernels.mlir --tw-tile="target=cpu:x86-64-v3 schedule=%t/blocked.json" -o %t/tile.mlir
// RUN: FileCheck %s --check-prefix=TILE < %t/tile.mlir
// RUN: tilewright opt %t/tile.mlir --tw-assign-programs | FileCheck %s --check-prefix=PROGRAMS
// RUN: exits 1 tilewright opt %t/no_write.mlir --tw-tile 2>&1 | FileCheck %s --check-prefix=BAD

// KERNELS: func.func @matmul_0
// KERNELS-SAME: kernel.axes = ["i", "j", "k"], kernel.outer = 2 : i64, kernel.sizes = #graph.sizes<100, 64, 32>
// KERNELS: kernel.read %{{.*}}<32, 0, 1, 0>
// KERNELS: kernel.read %{{.*}}<0, 1, 64, 0>
// KERNELS: kernel.reduce add
// KERNELS: kernel.write %{{.*}}<64, 1, 0, 0>

// The last 4 of 100 rows get a tile of their own, and nothing is masked.
// TILE: tile.scratch : memref<1024xf32>
// TILE: tile.parallel %{{.*}} step 32 trips <2>
// TILE-NOT: true
// TILE: tile.dot {{.*}} to tensor<6x16xf32>
// TILE-NOT: true
// TILE: tile.dot {{.*}} to tensor<4x16xf32>
// TILE-NOT: true

// PROGRAMS: tile.programs = #graph.sizes<2>
// PROGRAMS: tile.program_id
// PROGRAMS-NOT: tile.parallel

// BAD: no_write.mlir:1:1: error: a kernel needs one block with a write

//--- matmul.mlir
func.func @f(%a: tensor<100x32xf32>, %b: tensor<32x64xf32>, %c: tensor<100x64xf32>) -> tensor<100x64xf32> {
  %0 = linalg.matmul ins(%a, %b : tensor<100x32xf32>, tensor<32x64xf32>)
                     outs(%c : tensor<100x64xf32>) -> tensor<100x64xf32>
  return %0 : tensor<100x64xf32>
}

//--- blocked.json
{"loops": [{"axis": "j", "step": 32, "parallel": true, "pack": ["rhs"]},
           {"axis": "i", "step": 6}, {"axis": "j", "step": 16}, {"axis": "k"}]}

//--- no_write.mlir
func.func @k() attributes {kernel.axes = ["i"], kernel.outer = 1, kernel.sizes = #graph.sizes<4>} {
  return
}
