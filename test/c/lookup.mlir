func.func @lookup(%table: tensor<1x3xf32>, %at: index) -> tensor<1x1xf32> {
  %0 = tensor.extract_slice %table[0, %at] [1, 1] [1, 1] : tensor<1x3xf32> to tensor<1x1xf32>
  return %0 : tensor<1x1xf32>
}
