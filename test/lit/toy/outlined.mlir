// RUN: tilewright run %s | FileCheck %s
// RUN: tilewright %s -x mlir -emit=nv-gpu-jit --device sim | FileCheck %s

// CHECK:      12.000000 24.000000
// CHECK-NEXT: 24.000000 48.000000
// CHECK-NEXT: 4.000000 16.000000
toy.func @main() {
  %0 = toy.constant dense<[[2.0, 4.0]]> : tensor<1x2xf32>
  %1:2 = toy.launch_gpu @kernel(%0) {grid = array<i64: 2, 1, 1>} : (tensor<1x2xf32>) -> (tensor<2x2xf32>, tensor<1x2xf32>)
  %2 = "toy.launch_gpu"(%1#0) {callee = @triple, grid = [1, 1, 1]} : (tensor<2x2xf32>) -> tensor<*xf32>
  toy.print %2 : tensor<*xf32>
  "toy.print"(%1#1) : (tensor<1x2xf32>) -> ()
  toy.return
}

toy.gpu_func @kernel(%x: tensor<1x2xf32>) -> (tensor<2x2xf32>, tensor<1x2xf32>) {
  %0 = toy.transpose(%x : tensor<1x2xf32>) to tensor<2x1xf32>
  %1 = toy.matmul(%0 : tensor<2x1xf32>, %x : tensor<1x2xf32>) to tensor<2x2xf32>
  %2 = toy.mul %x, %x : tensor<1x2xf32>
  toy.return %1, %2 : tensor<2x2xf32>, tensor<1x2xf32>
}

toy.gpu_func @triple(%x: tensor<2x2xf32>) -> tensor<*xf32> {
  %0 = toy.add %x, %x : (tensor<2x2xf32>, tensor<2x2xf32>) -> tensor<*xf32>
  %1 = toy.cast %x : tensor<2x2xf32> to tensor<*xf32>
  %2 = toy.add %0, %1 : tensor<*xf32>
  toy.return %2 : tensor<*xf32>
}
