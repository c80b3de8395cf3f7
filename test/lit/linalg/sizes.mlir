// RUN: tilewright compile %s --emit graph -o %t.mlir
// RUN: FileCheck %s < %t.mlir

// The graph reads back as itself.
// RUN: tilewright compile %t.mlir --emit graph | diff %t.mlir -

// RUN: tilewright compile %s --emit graph --dim a_1=6 | FileCheck %s --check-prefix=FIXED

// The three arguments have six sizes, of which one is left open.
// CHECK:      func.func @sizes(
// CHECK-SAME:   tensor<8x?xf32, #graph.sizes<8, "s0">>
// CHECK-SAME:   tensor<?x4xf32, #graph.sizes<"s0", 4>>
// CHECK-SAME:   tensor<8x4xf32>
// CHECK-SAME:   -> (tensor<8x4xf32>, tensor<?xf32, #graph.sizes<"8*s0">>)
// FIXED:      func.func @sizes({{.*}}tensor<8x6xf32>
func.func @sizes(%a: tensor<?x?xf32>, %b: tensor<?x4xf32>, %c: tensor<?x?xf32>) -> (tensor<8x?xf32>, tensor<?xf32>) {
  %negated = arith.negf %a : tensor<?x?xf32>
  %flat = tensor.collapse_shape %negated [[0, 1]] : tensor<?x?xf32> into tensor<?xf32>
  %0 = linalg.matmul ins(%a, %b : tensor<?x?xf32>, tensor<?x4xf32>) outs(%c : tensor<?x?xf32>) -> tensor<?x?xf32>
  %1 = tensor.cast %0 : tensor<?x?xf32> to tensor<8x?xf32>
  return %1, %flat : tensor<8x?xf32>, tensor<?xf32>
}
