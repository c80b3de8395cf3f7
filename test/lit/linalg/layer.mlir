// RUN: tilewright run %s --dim x_0=2 --check -o %t.0.npy -o %t.1.npy
// RUN: tilewright run %s --dim x_0=2 --check -o %t.0.npy -o %t.1.npy --device sim

// The padding, the bias and the relu are part of the convolution's kernel.
// RUN: tilewright compile %s --emit kernels | FileCheck %s
// CHECK: func.func @host
// CHECK-NEXT: kernel.temporary
// CHECK-NEXT: call @matmul

// The graph reads back as itself.
// RUN: tilewright compile %s --emit graph -o %t.mlir
// RUN: tilewright compile %t.mlir --emit graph | diff %t.mlir -

func.func @layer(%x: tensor<?x8x8x3xf32>, %w: tensor<3x3x3x16xf32>, %bias: tensor<16xf32>) -> (tensor<?x4x4x16xf32>, tensor<?x4x4x32xf32>) {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0.0 : f32
  %n = tensor.dim %x, %c0 : tensor<?x8x8x3xf32>
  %padded = tensor.pad %x low[0, 1, 1, 0] high[0, 1, 1, 0] {
  ^bb0(%b: index, %i: index, %j: index, %c: index):
    tensor.yield %zero : f32
  } : tensor<?x8x8x3xf32> to tensor<?x10x10x3xf32>
  %large = tensor.empty(%n) : tensor<?x8x8x16xf32>
  %start = linalg.broadcast ins(%bias : tensor<16xf32>) outs(%large : tensor<?x8x8x16xf32>) dimensions = [0, 1, 2]
  %sums = linalg.conv_2d_nhwc_hwcf ins(%padded, %w : tensor<?x10x10x3xf32>, tensor<3x3x3x16xf32>) outs(%start : tensor<?x8x8x16xf32>) -> tensor<?x8x8x16xf32>
  %active = arith.maximumf %sums, %large : tensor<?x8x8x16xf32>
  %window = tensor.empty() : tensor<2x2xf32>
  %small = tensor.empty(%n) : tensor<?x4x4x16xf32>
  %pooled = linalg.pooling_nhwc_max {strides = dense<2> : tensor<2xi64>} ins(%active, %window : tensor<?x8x8x16xf32>, tensor<2x2xf32>)
      outs(%small : tensor<?x4x4x16xf32>) -> tensor<?x4x4x16xf32>
  %both = tensor.concat dim(3) %pooled, %pooled : (tensor<?x4x4x16xf32>, tensor<?x4x4x16xf32>) -> tensor<?x4x4x32xf32>
  return %pooled, %both : tensor<?x4x4x16xf32>, tensor<?x4x4x32xf32>
}
