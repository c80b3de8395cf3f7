// RUN: %against_numpy %s %t
// RUN: %against_numpy %s %t --device sim

// A softmax is one kernel.
// RUN: tilewright compile %s --entry softmax --emit kernels | FileCheck %s
// CHECK:     call @
// CHECK-NOT: call @

#all = affine_map<(i, j) -> (i, j)>
#row = affine_map<(i, j) -> (i)>

// NUMPY: softmax(x=f32(3, 19, 5) * 9) ~> np.exp(x) / np.exp(x).sum(1, keepdims=True)
func.func @softmax(%x: tensor<?x19x5xf32>) -> tensor<?x19x5xf32> {
  %0 = linalg.softmax dimension(1) ins(%x : tensor<?x19x5xf32>) outs(%x : tensor<?x19x5xf32>) -> tensor<?x19x5xf32>
  return %0 : tensor<?x19x5xf32>
}

// NUMPY: softmaxInPlace(x=f16(2, 9)) ~> np.exp(x) / np.exp(x).sum(1, keepdims=True)
func.func @softmaxInPlace(%x: memref<2x9xf16>) {
  linalg.softmax dimension(1) ins(%x : memref<2x9xf16>) outs(%x : memref<2x9xf16>)
  return
}

// What the outputs held before comes first.
// NUMPY: argmax(x=f32(9, 37), best=f32(9) + 4, at=i64(9)) -> np.maximum(best, x.max(1)), np.where(best >= x.max(1), at, x.argmax(1))
// NUMPY: argmax(x=np.float32([[1, np.nan, 5, np.nan]]), best=f32(1), at=i64(1)) -> np.float32([np.nan]), np.int64([1])
// NUMPY: argmax(x=f32(2, 0), best=np.float32([-np.inf, 0]), at=i64(2)) -> best, at
func.func @argmax(%x: tensor<?x?xf32>, %best: tensor<?xf32>, %at: tensor<?xi64>) -> (tensor<?xf32>, tensor<?xi64>) {
  %0:2 = linalg.generic {indexing_maps = [#all, #row, #row], iterator_types = ["parallel", "reduction"]}
      ins(%x : tensor<?x?xf32>) outs(%best, %at : tensor<?xf32>, tensor<?xi64>) {
  ^bb0(%in: f32, %max: f32, %where: i64):
    %j = linalg.index 1 : index
    %here = arith.index_cast %j : index to i64
    %greater = arith.maximumf %in, %max : f32
    %wins = arith.cmpf ogt, %in, %max : f32
    %next = arith.select %wins, %here, %where : i64
    linalg.yield %greater, %next : f32, i64
  } -> (tensor<?xf32>, tensor<?xi64>)
  return %0#0, %0#1 : tensor<?xf32>, tensor<?xi64>
}

// This select passes over NaN, and takes the last of equal terms.
// NUMPY: lastMin(x=f32(5, 21), best=np.float32([9] * 5), at=i32(5)) -> x.min(1), np.int32(20 - x[:, ::-1].argmin(1))
// NUMPY: lastMin(x=np.float32([[np.nan, 2, 2] + [np.nan] * 18, [np.nan] * 21]), best=np.float32([2, np.inf]), at=i32(2)) -> best, np.int32([2, at[1]])
func.func @lastMin(%x: tensor<?x21xf32>, %best: tensor<?xf32>, %at: tensor<?xi32>) -> (tensor<?xf32>, tensor<?xi32>) {
  %0:2 = linalg.generic {indexing_maps = [#all, #row, #row], iterator_types = ["parallel", "reduction"]}
      ins(%x : tensor<?x21xf32>) outs(%best, %at : tensor<?xf32>, tensor<?xi32>) {
  ^bb0(%in: f32, %min: f32, %where: i32):
    %j = linalg.index 1 : index
    %here = arith.index_cast %j : index to i32
    %stays = arith.cmpf ult, %min, %in : f32
    %less = arith.select %stays, %min, %in : f32
    %next = arith.select %stays, %where, %here : i32
    linalg.yield %less, %next : f32, i32
  } -> (tensor<?xf32>, tensor<?xi32>)
  return %0#0, %0#1 : tensor<?xf32>, tensor<?xi32>
}

// Of equal values, the one with the least label wins.
// NUMPY: labelled(x=i32(40, 3), labels=i16(40, 3)) -> x.view("u4").max(0).view("i4"), np.where(x.view("u4") == x.view("u4").max(0), labels, 99).min(0)
func.func @labelled(%x: tensor<40x3xi32>, %labels: tensor<40x3xi16>) -> (tensor<3xi32>, tensor<3xi16>) {
  %least = arith.constant dense<0> : tensor<3xi32>
  %none = arith.constant dense<99> : tensor<3xi16>
  %0:2 = linalg.reduce ins(%x, %labels : tensor<40x3xi32>, tensor<40x3xi16>) outs(%least, %none : tensor<3xi32>, tensor<3xi16>) dimensions = [0]
    (%value: i32, %label: i16, %best: i32, %chosen: i16) {
      %greater = arith.cmpi ugt, %value, %best : i32
      %equal = arith.cmpi eq, %value, %best : i32
      %before = arith.cmpi slt, %label, %chosen : i16
      %tie = arith.andi %equal, %before : i1
      %wins = arith.ori %greater, %tie : i1
      %max = arith.select %wins, %value, %best : i32
      %next = arith.select %wins, %label, %chosen : i16
      linalg.yield %max, %next : i32, i16
    }
  return %0#0, %0#1 : tensor<3xi32>, tensor<3xi16>
}

// Any term can go along with the maximum, over any loops.
// NUMPY: alongside(x=f32(4, 7), y=f32(4, 7)) -> y.ravel()[x.argmax()]
func.func @alongside(%x: tensor<?x?xf32>, %y: tensor<?x?xf32>) -> tensor<f32> {
  %least = arith.constant dense<0xFF800000> : tensor<f32>
  %0:2 = linalg.reduce ins(%x, %y : tensor<?x?xf32>, tensor<?x?xf32>) outs(%least, %least : tensor<f32>, tensor<f32>) dimensions = [0, 1]
    (%value: f32, %other: f32, %best: f32, %chosen: f32) {
      %wins = arith.cmpf ogt, %value, %best : f32
      %max = arith.maxnumf %value, %best : f32
      %next = arith.select %wins, %other, %chosen : f32
      linalg.yield %max, %next : f32, f32
    }
  return %0#1 : tensor<f32>
}
