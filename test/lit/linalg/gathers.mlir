// RUN: %against_numpy %s %t
// RUN: %against_numpy %s %t --device sim

// Indices that are plainly in range are not checked.
// RUN: tilewright compile %s --entry resize --emit graph | FileCheck %s
// CHECK-NOT: graph.refuse
// CHECK: tensor.extract

#all = affine_map<(i, j) -> (i, j)>
#row = affine_map<(i, j) -> (i)>

// NUMPY: lookup(table=f32(4, 9), ids=np.int32([3, 0, -4, -1, 3]), y=f32(5, 9)) -> table[ids]
// NUMPY: lookup(table=f32(4, 9), ids=np.int32([3, 4]), y=f32(2, 9)) -> "an index of the 'tensor.extract' at line 22 is out of range"
// NUMPY: lookup(table=f32(4, 9), ids=np.int32([-5]), y=f32(1, 9)) -> "out of range"
// NUMPY: lookup(table=f32(0, 9), ids=np.int32([0]), y=f32(1, 9)) -> "out of range"
// NUMPY: lookup(table=f32(0, 9), ids=np.int32([]), y=f32(0, 9)) -> y
func.func @lookup(%table: tensor<?x9xf32>, %ids: tensor<?xi32>, %y: tensor<?x9xf32>) -> tensor<?x9xf32> {
  %0 = linalg.generic {indexing_maps = [#row, #all], iterator_types = ["parallel", "parallel"]} ins(%ids : tensor<?xi32>) outs(%y : tensor<?x9xf32>) {
  ^bb0(%id: i32, %out: f32):
    %i = arith.index_cast %id : i32 to index
    %j = linalg.index 1 : index
    %element = tensor.extract %table[%i, %j] : tensor<?x9xf32>
    linalg.yield %element : f32
  } -> tensor<?x9xf32>
  return %0 : tensor<?x9xf32>
}

// One gather gives another its index, in a reduction.
// NUMPY: twice(x=f32(5), order=np.int64([[4, 0, 2], [1, 1, 3]]), y=f32(2)) -> y + x[order].sum(1)
// NUMPY: twice(x=f32(5), order=np.int64([[4, 0, 2], [1, 1 << 40, 3]]), y=f32(2)) -> "out of range"
func.func @twice(%x: memref<5xf32>, %order: memref<2x3xi64>, %y: memref<2xf32>) {
  linalg.generic {indexing_maps = [#all, #row], iterator_types = ["parallel", "reduction"]} ins(%order : memref<2x3xi64>) outs(%y : memref<2xf32>) {
  ^bb0(%unused: i64, %sum: f32):
    %i = linalg.index 0 : index
    %j = linalg.index 1 : index
    %wide = memref.load %order[%i, %j] : memref<2x3xi64>
    %at = arith.index_cast %wide : i64 to index
    %element = memref.load %x[%at] : memref<5xf32>
    %next = arith.addf %sum, %element : f32
    linalg.yield %next : f32
  }
  return
}

// NUMPY: resize(x=f32(3, 4)) -> x[::-1].repeat(2, 1)
func.func @resize(%x: tensor<?x?xf32>) -> tensor<?x?xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %rows = tensor.dim %x, %c0 : tensor<?x?xf32>
  %columns = tensor.dim %x, %c1 : tensor<?x?xf32>
  %wide = arith.addi %columns, %columns : index
  %0 = tensor.generate %rows, %wide {
  ^bb0(%i: index, %j: index):
    %first = arith.constant 0 : index
    %n = tensor.dim %x, %first : tensor<?x?xf32>
    %up = affine.apply affine_map<(i)[n] -> (n - 1 - i)>(%i)[%n]
    %half = affine.apply affine_map<(j) -> (j floordiv 2)>(%j)
    %element = tensor.extract %x[%up, %half] : tensor<?x?xf32>
    tensor.yield %element : f32
  } : tensor<?x?xf32>
  return %0 : tensor<?x?xf32>
}
