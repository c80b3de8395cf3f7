func.func @product(%a: tensor<?x3xf32>, %b: tensor<3x2xf32>) -> tensor<?x2xf32> {
  %first = arith.constant 0 : index
  %zero = arith.constant 0.0 : f32
  %rows = tensor.dim %a, %first : tensor<?x3xf32>
  %empty = tensor.empty(%rows) : tensor<?x2xf32>
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : tensor<?x2xf32>) -> tensor<?x2xf32>
  %c = linalg.matmul ins(%a, %b : tensor<?x3xf32>, tensor<3x2xf32>)
                     outs(%zeros : tensor<?x2xf32>) -> tensor<?x2xf32>
  return %c : tensor<?x2xf32>
}
