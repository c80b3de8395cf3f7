// RUN: %against_numpy %s %t
// RUN: %against_numpy %s %t --device sim

// NUMPY: matmul(a=f32(5, 7), b=f32(7, 3), c=f32(5, 3)) -> c + a @ b
// NUMPY: matmul(a=f32(3, 0), b=f32(0, 2), c=f32(3, 2)) -> c
func.func @matmul(%a: tensor<?x?xf32>, %b: tensor<?x?xf32>, %c: tensor<?x?xf32>) -> tensor<?x?xf32> {
  %0 = linalg.matmul ins(%a, %b : tensor<?x?xf32>, tensor<?x?xf32>) outs(%c : tensor<?x?xf32>) -> tensor<?x?xf32>
  return %0 : tensor<?x?xf32>
}

// NUMPY: transposed(a=f64(7, 5), b=f64(3, 7)) -> a.T @ b.T
func.func @transposed(%a: tensor<7x5xf64>, %b: tensor<3x7xf64>) -> tensor<5x3xf64> {
  %fresh = tensor.empty() : tensor<5x3xf64>
  %0 = linalg.matmul indexing_maps = [affine_map<(i, j, k) -> (k, i)>, affine_map<(i, j, k) -> (j, k)>, affine_map<(i, j, k) -> (i, j)>]
      ins(%a, %b : tensor<7x5xf64>, tensor<3x7xf64>) outs(%fresh : tensor<5x3xf64>) -> tensor<5x3xf64>
  return %0 : tensor<5x3xf64>
}

// NUMPY: batched(a=f16(2, 5, 7), b=f16(2, 7, 3), c=f32(2, 5, 3), d=f16(5, 3)) -> c + a @ b, d + (a @ b).sum(0)
func.func @batched(%a: tensor<2x5x7xf16>, %b: tensor<2x7x3xf16>, %c: tensor<2x5x3xf32>, %d: tensor<5x3xf16>)
    -> (tensor<2x5x3xf32>, tensor<5x3xf16>) {
  %0 = linalg.batch_matmul ins(%a, %b : tensor<2x5x7xf16>, tensor<2x7x3xf16>) outs(%c : tensor<2x5x3xf32>) -> tensor<2x5x3xf32>
  %1 = linalg.batch_reduce_matmul ins(%a, %b : tensor<2x5x7xf16>, tensor<2x7x3xf16>) outs(%d : tensor<5x3xf16>) -> tensor<5x3xf16>
  return %0, %1 : tensor<2x5x3xf32>, tensor<5x3xf16>
}

// NUMPY: vectors(a=f32(5, 7), x=f32(7), y=f32(5)) -> y + a @ x, x + y @ a, x @ x
func.func @vectors(%a: tensor<5x7xf32>, %x: tensor<7xf32>, %y: tensor<5xf32>) -> (tensor<5xf32>, tensor<7xf32>, f32) {
  %0 = linalg.matvec ins(%a, %x : tensor<5x7xf32>, tensor<7xf32>) outs(%y : tensor<5xf32>) -> tensor<5xf32>
  %1 = linalg.vecmat ins(%y, %a : tensor<5xf32>, tensor<5x7xf32>) outs(%x : tensor<7xf32>) -> tensor<7xf32>
  %zero = arith.constant dense<0.0> : tensor<f32>
  %2 = linalg.dot ins(%x, %x : tensor<7xf32>, tensor<7xf32>) outs(%zero : tensor<f32>) -> tensor<f32>
  %3 = tensor.extract %2[] : tensor<f32>
  return %0, %1, %3 : tensor<5xf32>, tensor<7xf32>, f32
}

// NUMPY: contract(a=i8(2, 3, 4), b=i8(4, 5, 2), c=i32(5, 3)) -> c + np.einsum("kil,ljk->ji", a.astype("i4"), b)
func.func @contract(%a: tensor<2x3x4xi8>, %b: tensor<4x5x2xi8>, %c: tensor<5x3xi32>) -> tensor<5x3xi32> {
  %0 = linalg.contract indexing_maps = [affine_map<(i, j, k, l) -> (k, i, l)>, affine_map<(i, j, k, l) -> (l, j, k)>, affine_map<(i, j, k, l) -> (j, i)>]
      ins(%a, %b : tensor<2x3x4xi8>, tensor<4x5x2xi8>) outs(%c : tensor<5x3xi32>) -> tensor<5x3xi32>
  return %0 : tensor<5x3xi32>
}

// NUMPY: movement(x=f32(2, 3), v=f32(3)) -> (x.T + v[:, None]).astype("f8"), np.maximum(v, x.max(0)), x * x
func.func @movement(%x: tensor<2x3xf32>, %v: tensor<3xf32>) -> (tensor<3x2xf64>, tensor<3xf32>, tensor<2x3xf32>) {
  %e = tensor.empty() : tensor<3x2xf32>
  %wide = tensor.empty() : tensor<3x2xf64>
  %t = linalg.transpose ins(%x : tensor<2x3xf32>) outs(%e : tensor<3x2xf32>) permutation = [1, 0]
  %b = linalg.broadcast ins(%v : tensor<3xf32>) outs(%e : tensor<3x2xf32>) dimensions = [1]
  %sum = linalg.add ins(%t, %b : tensor<3x2xf32>, tensor<3x2xf32>) outs(%e : tensor<3x2xf32>) -> tensor<3x2xf32>
  %0 = linalg.copy ins(%sum : tensor<3x2xf32>) outs(%wide : tensor<3x2xf64>) -> tensor<3x2xf64>
  %1 = linalg.reduce { arith.maximumf } ins(%x : tensor<2x3xf32>) outs(%v : tensor<3xf32>) dimensions = [0]
  %2 = linalg.map { arith.mulf } ins(%x, %x : tensor<2x3xf32>, tensor<2x3xf32>) outs(%x : tensor<2x3xf32>)
  return %0, %1, %2 : tensor<3x2xf64>, tensor<3xf32>, tensor<2x3xf32>
}

// NUMPY: elementwise(x=f32(9), y=f32(9)) -> abs(x - y) * np.float32(range(9))
func.func @elementwise(%x: tensor<?xf32>, %y: tensor<?xf32>) -> tensor<9xf32> {
  %0 = linalg.elementwise kind=#linalg.elementwise_kind<sub> ins(%x, %y : tensor<?xf32>, tensor<?xf32>) outs(%x : tensor<?xf32>) -> tensor<?xf32>
  %1 = math.absf %0 : tensor<?xf32>
  %2 = tensor.cast %1 : tensor<?xf32> to tensor<9xf32>
  %ramp = arith.constant dense<[0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0]> : tensor<9xf32>
  %3 = arith.mulf %2, %ramp fastmath<fast> : tensor<9xf32>
  return %3 : tensor<9xf32>
}
