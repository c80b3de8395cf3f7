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

// An argmax into indices, which go on through a table of them.
// NUMPY: indices(x=i32(3, 6), shift=np.int64([0, 1, -2])) -> np.int64([5, 3, 1, 0, 2, 4])[x.argmax(1)] + shift
func.func @indices(%x: tensor<3x6xi32>, %shift: tensor<3xindex>) -> tensor<3xindex> {
  %table = arith.constant dense<[5, 3, 1, 0, 2, 4]> : tensor<6xindex>
  %least = arith.constant dense<-9> : tensor<3xi32>
  %none = tensor.empty() : tensor<3xindex>
  %0:2 = linalg.generic {indexing_maps = [#all, #row, #row], iterator_types = ["parallel", "reduction"]}
      ins(%x : tensor<3x6xi32>) outs(%least, %none : tensor<3xi32>, tensor<3xindex>) {
  ^bb0(%in: i32, %max: i32, %where: index):
    %j = linalg.index 1 : index
    %wins = arith.cmpi sgt, %in, %max : i32
    %greater = arith.maxsi %in, %max : i32
    %next = arith.select %wins, %j, %where : index
    linalg.yield %greater, %next : i32, index
  } -> (tensor<3xi32>, tensor<3xindex>)
  %1 = linalg.map ins(%0#1 : tensor<3xindex>) outs(%none : tensor<3xindex>) (%at: index, %out: index) {
    %element = tensor.extract %table[%at] : tensor<6xindex>
    linalg.yield %element : index
  }
  %2 = arith.addi %1, %shift : tensor<3xindex>
  return %2 : tensor<3xindex>
}
