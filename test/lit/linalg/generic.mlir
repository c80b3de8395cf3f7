// RUN: %against_numpy %s %t
// RUN: %against_numpy %s %t --device sim

#all = affine_map<(i, j) -> (i, j)>
#row = affine_map<(i, j) -> (i)>
#none = affine_map<(i, j) -> ()>

// NUMPY: several(x=f32(4, 9), s=f32(4), t=f32(4, 9)) -> s + (x * t).sum(1), x * t, s - x.sum(1)
func.func @several(%x: tensor<?x?xf32>, %s: tensor<?xf32>, %t: tensor<?x?xf32>) -> (tensor<?xf32>, tensor<?x?xf32>, tensor<?xf32>) {
  %0:3 = linalg.generic {indexing_maps = [#all, #row, #all, #row], iterator_types = ["parallel", "reduction"]}
      ins(%x : tensor<?x?xf32>) outs(%s, %t, %s : tensor<?xf32>, tensor<?x?xf32>, tensor<?xf32>) {
  ^bb0(%in: f32, %sum: f32, %old: f32, %rest: f32):
    %a = math.fma %in, %old, %sum : f32
    %b = arith.mulf %in, %old : f32
    %c = arith.subf %rest, %in : f32
    linalg.yield %a, %b, %c : f32, f32, f32
  } -> (tensor<?xf32>, tensor<?x?xf32>, tensor<?xf32>)
  return %0#0, %0#1, %0#2 : tensor<?xf32>, tensor<?x?xf32>, tensor<?xf32>
}

// NUMPY: scalars(x=f32(3, 5), alpha=f32(), shift=i32()) -> x * alpha + np.float32(np.arange(5) + shift + 3)
func.func @scalars(%x: tensor<?x5xf32>, %alpha: f32, %shift: i32) -> tensor<?x5xf32> {
  %c0 = arith.constant 0 : index
  %rows = tensor.dim %x, %c0 : tensor<?x5xf32>
  %count = arith.index_cast %rows : index to i32
  %offset = arith.addi %shift, %count overflow<nsw> : i32
  %0 = linalg.generic {indexing_maps = [#none, #all], iterator_types = ["parallel", "parallel"]}
      ins(%alpha : f32) outs(%x : tensor<?x5xf32>) {
  ^bb0(%scale: f32, %old: f32):
    %j = linalg.index 1 : index
    %column = arith.index_cast %j : index to i32
    %moved = arith.addi %column, %offset : i32
    %term = arith.sitofp %moved : i32 to f32
    %result = func.call @scaleAndAdd(%scale, %old, %term) : (f32, f32, f32) -> f32
    linalg.yield %result : f32
  } -> tensor<?x5xf32>
  return %0 : tensor<?x5xf32>
}

func.func private @scaleAndAdd(%a: f32, %x: f32, %y: f32) -> f32 {
  %0 = arith.mulf %a, %x : f32
  %1 = arith.addf %0, %y : f32
  return %1 : f32
}

// A running sum in f16 would stop at 2048.
// NUMPY: counts(x=f16(2, 3000)) -> np.full((2, 1), 3000, "f2")
func.func @counts(%x: tensor<2x?xf16>) -> tensor<2x1xf16> {
  %zeros = arith.constant dense<0.0> : tensor<2x1xf16>
  %0 = linalg.generic {indexing_maps = [#all, affine_map<(i, j) -> (i, 0)>], iterator_types = ["parallel", "reduction"]}
      ins(%x : tensor<2x?xf16>) outs(%zeros : tensor<2x1xf16>) {
  ^bb0(%ignored: f16, %count: f16):
    %one = arith.constant 1.0 : f16
    %next = arith.addf %one, %count : f16
    linalg.yield %next : f16
  } -> tensor<2x1xf16>
  return %0 : tensor<2x1xf16>
}

// NUMPY: window(x=f32(12), w=f32(3), y=f32(5)) -> y + np.correlate(x, w)[::2]
func.func @window(%x: tensor<?xf32>, %w: tensor<3xf32>, %y: tensor<?xf32>) -> tensor<?xf32> {
  %0 = linalg.generic {indexing_maps = [affine_map<(i, k) -> (2 * i + k)>, affine_map<(i, k) -> (k)>, #row], iterator_types = ["parallel", "reduction"]}
      ins(%x, %w : tensor<?xf32>, tensor<3xf32>) outs(%y : tensor<?xf32>) {
  ^bb0(%a: f32, %b: f32, %sum: f32):
    %product = arith.mulf %a, %b : f32
    %next = arith.addf %product, %sum : f32
    linalg.yield %next : f32
  } -> tensor<?xf32>
  return %0 : tensor<?xf32>
}

// NUMPY: regroup(x=f32(6, 2)) -> x.reshape(3, 4)
func.func @regroup(%x: tensor<?x2xf32>) -> tensor<?x4xf32> {
  %c0 = arith.constant 0 : index
  %c4 = arith.constant 4 : index
  %flat = tensor.collapse_shape %x [[0, 1]] : tensor<?x2xf32> into tensor<?xf32>
  %count = tensor.dim %flat, %c0 : tensor<?xf32>
  %rows = arith.divui %count, %c4 : index
  %0 = tensor.expand_shape %flat [[0, 1]] output_shape [%rows, 4] : tensor<?xf32> into tensor<?x4xf32>
  return %0 : tensor<?x4xf32>
}
