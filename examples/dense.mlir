// max(x @ w + bias, 0) for any number of rows, which fuses into one kernel.
//
//   tilewright run examples/dense.mlir --dim x_0=100 --check -o y.npy
//   tilewright compile examples/dense.mlir -t cuda:sm_80 --emit ptx

#element = affine_map<(i, j) -> (i, j)>
#column = affine_map<(i, j) -> (j)>

func.func @dense(%x: tensor<?x256xf32>, %w: tensor<256x128xf32>, %bias: tensor<128xf32>)
    -> tensor<?x128xf32> {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0.0 : f32
  %rows = tensor.dim %x, %c0 : tensor<?x256xf32>
  %empty = tensor.empty(%rows) : tensor<?x128xf32>
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : tensor<?x128xf32>) -> tensor<?x128xf32>
  %product = linalg.matmul ins(%x, %w : tensor<?x256xf32>, tensor<256x128xf32>)
                           outs(%zeros : tensor<?x128xf32>) -> tensor<?x128xf32>
  %y = linalg.generic {indexing_maps = [#element, #column, #element],
                       iterator_types = ["parallel", "parallel"]}
      ins(%product, %bias : tensor<?x128xf32>, tensor<128xf32>) outs(%empty : tensor<?x128xf32>) {
  ^bb0(%p: f32, %b: f32, %unused: f32):
    %sum = arith.addf %p, %b : f32
    %relu = arith.maximumf %sum, %zero : f32
    linalg.yield %relu : f32
  } -> tensor<?x128xf32>
  return %y : tensor<?x128xf32>
}
