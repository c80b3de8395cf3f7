// RUN: %against_numpy %s %t
// RUN: %against_numpy %s %t --device sim

// NUMPY: slices(x=f32(5, 9)) -> x[1:, 2:8:2], x[-1, ::-1]
// NUMPY: slices(x=f32(1, 9)) -> x[1:, 2:8:2], x[-1, ::-1]
// NUMPY: slices(x=f32(0, 9)) -> "requires that 0 <= x_0 - 1"
func.func @slices(%x: tensor<?x9xf32>) -> (tensor<?x3xf32>, tensor<9xf32>) {
  %c0 = arith.constant 0 : index
  %back = arith.constant -1 : index
  %rows = tensor.dim %x, %c0 : tensor<?x9xf32>
  %last = affine.apply affine_map<(n) -> (n - 1)>(%rows)
  %0 = tensor.extract_slice %x[1, 2] [%last, 3] [1, 2] : tensor<?x9xf32> to tensor<?x3xf32>
  %1 = tensor.extract_slice %x[%last, 8] [1, 9] [1, %back] : tensor<?x9xf32> to tensor<9xf32>
  return %0, %1 : tensor<?x3xf32>, tensor<9xf32>
}

// NUMPY: inserts(x=i32(6, 20), block=i32(2, 3), row=i32(4)) -> replaced(replaced(x, np.s_[3:5, 9:12], block), np.s_[1, 2:14:3], row)
// NUMPY: inserts(x=i32(4, 20), block=i32(2, 3), row=i32(4)) -> "requires that"
func.func @inserts(%x: tensor<?x?xi32>, %block: tensor<?x3xi32>, %row: tensor<4xi32>) -> tensor<?x?xi32> {
  %c0 = arith.constant 0 : index
  %rows = tensor.dim %block, %c0 : tensor<?x3xi32>
  %0 = tensor.insert_slice %block into %x[3, 9] [%rows, 3] [1, 1] : tensor<?x3xi32> into tensor<?x?xi32>
  %1 = tensor.insert_slice %row into %0[1, 2] [1, 4] [1, 3] : tensor<4xi32> into tensor<?x?xi32>
  return %1 : tensor<?x?xi32>
}

// The offset is known only when the function runs.
// NUMPY: shift(x=f32(7, 3), at=np.int64(4)) -> replaced(x, np.s_[4:6], x[5:7]), x[4, 1]
// NUMPY: shift(x=f32(7, 3), at=np.int64(5)) -> "an index of the 'tensor.extract_slice' at line 34 is out of range"
// NUMPY: shift(x=f32(7, 3), at=np.int64(-1)) -> "out of range"
func.func @shift(%x: tensor<?x3xf32>, %at: index) -> (tensor<?x3xf32>, f32) {
  %c1 = arith.constant 1 : index
  %next = arith.addi %at, %c1 : index
  %rows = tensor.extract_slice %x[%next, 0] [2, 3] [1, 1] : tensor<?x3xf32> to tensor<2x3xf32>
  %0 = tensor.insert_slice %rows into %x[%at, 0] [2, 3] [1, 1] : tensor<2x3xf32> into tensor<?x3xf32>
  %1 = tensor.extract %x[%at, %c1] : tensor<?x3xf32>
  return %0, %1 : tensor<?x3xf32>, f32
}

// NUMPY: pads(x=f32(2, 3), value=f32()) -> np.pad(x, [(1, 2), (2, 0)], constant_values=7), np.pad(x, 1, constant_values=value), replaced(np.float32([range(5)] * 2), np.s_[:, 1:4], x)
func.func @pads(%x: tensor<?x3xf32>, %value: f32) -> (tensor<?x?xf32>, tensor<?x5xf32>, tensor<?x5xf32>) {
  %c0 = arith.constant 0 : index
  %rows = tensor.dim %x, %c0 : tensor<?x3xf32>
  %0 = tensor.pad %x low[1, %rows] high[2, 0] {
  ^bb0(%i: index, %j: index):
    %seven = arith.constant 7.0 : f32
    tensor.yield %seven : f32
  } : tensor<?x3xf32> to tensor<?x?xf32>
  %1 = tensor.pad %x low[1, 1] high[1, 1] {
  ^bb0(%i: index, %j: index):
    tensor.yield %value : f32
  } : tensor<?x3xf32> to tensor<?x5xf32>
  %2 = tensor.pad %x low[0, 1] high[0, 1] {
  ^bb0(%i: index, %j: index):
    %column = arith.index_cast %j : index to i32
    %number = arith.sitofp %column : i32 to f32
    tensor.yield %number : f32
  } : tensor<?x3xf32> to tensor<?x5xf32>
  return %0, %1, %2 : tensor<?x?xf32>, tensor<?x5xf32>, tensor<?x5xf32>
}

// NUMPY: concat(a=i8(2, 3), b=i8(2, 9), value=i8()) -> np.hstack([a, b, np.full((2, 1), value), a])
// NUMPY: concat(a=i8(2, 3), b=i8(2, 0), value=i8()) -> np.hstack([a, np.full((2, 1), value), a])
func.func @concat(%a: tensor<2x3xi8>, %b: tensor<?x?xi8>, %value: i8) -> tensor<2x?xi8> {
  %column = tensor.splat %value : tensor<2x1xi8>
  %0 = tensor.concat dim(1) %a, %b, %column, %a : (tensor<2x3xi8>, tensor<?x?xi8>, tensor<2x1xi8>, tensor<2x3xi8>) -> tensor<2x?xi8>
  return %0 : tensor<2x?xi8>
}

// NUMPY: pack(x=f32(5, 2, 12), y=f32(2, 3, 3, 4, 2)) -> np.pad(x, [(0, 1), (0, 0), (0, 0)], constant_values=9).reshape(3, 2, 2, 3, 4).transpose(2, 3, 0, 4, 1), x
// NUMPY: pack(x=f32(5, 2, 12), y=f32(2, 3, 2, 4, 2)) -> "'y'"
func.func @pack(%x: tensor<?x2x?xf32>, %y: tensor<2x?x?x4x2xf32>) -> (tensor<2x?x?x4x2xf32>, tensor<?x2x?xf32>) {
  %nine = arith.constant 9.0 : f32
  %0 = linalg.pack %x padding_value(%nine : f32) outer_dims_perm = [1, 2, 0] inner_dims_pos = [2, 0] inner_tiles = [4, 2]
      into %y : tensor<?x2x?xf32> -> tensor<2x?x?x4x2xf32>
  %1 = linalg.unpack %0 outer_dims_perm = [1, 2, 0] inner_dims_pos = [2, 0] inner_tiles = [4, 2]
      into %x : tensor<2x?x?x4x2xf32> -> tensor<?x2x?xf32>
  return %0, %1 : tensor<2x?x?x4x2xf32>, tensor<?x2x?xf32>
}

// NUMPY: packedMatmul(a=f32(8, 6), b=f32(6, 7)) -> a @ b
func.func @packedMatmul(%a: tensor<8x6xf32>, %b: tensor<6x7xf32>) -> tensor<8x7xf32> {
  %zero = arith.constant 0.0 : f32
  %ea = tensor.empty() : tensor<2x3x4x2xf32>
  %eb = tensor.empty() : tensor<2x3x4x2xf32>
  %ec = tensor.empty() : tensor<8x7xf32>
  %zeros = arith.constant dense<0.0> : tensor<2x2x4x4xf32>
  %pa = linalg.pack %a inner_dims_pos = [0, 1] inner_tiles = [4, 2] into %ea : tensor<8x6xf32> -> tensor<2x3x4x2xf32>
  %pb = linalg.pack %b padding_value(%zero : f32) outer_dims_perm = [1, 0] inner_dims_pos = [1, 0] inner_tiles = [4, 2]
      into %eb : tensor<6x7xf32> -> tensor<2x3x4x2xf32>
  %pc = linalg.mmt4d ins(%pa, %pb : tensor<2x3x4x2xf32>, tensor<2x3x4x2xf32>) outs(%zeros : tensor<2x2x4x4xf32>) -> tensor<2x2x4x4xf32>
  %0 = linalg.unpack %pc inner_dims_pos = [0, 1] inner_tiles = [4, 4] into %ec : tensor<2x2x4x4xf32> -> tensor<8x7xf32>
  return %0 : tensor<8x7xf32>
}

// A write through a view of a view changes only that part, and later reads see it.
// NUMPY: subviews(x=f32(5, 8), v=f32(3)) -> v[1] + x[2, 3], replaced(replaced(x, np.s_[2, 1:7:2], x[2, 1:7:2] + v), np.s_[0, 0], v[1] + x[2, 3])
func.func @subviews(%x: memref<?x8xf32>, %v: memref<3xf32>) -> f32 {
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  %c3 = arith.constant 3 : index
  %block = memref.subview %x[1, 1] [3, 6] [1, 1] : memref<?x8xf32> to memref<3x6xf32, strided<[8, 1], offset: 9>>
  %row = memref.subview %block[1, 0] [1, 3] [1, 2] : memref<3x6xf32, strided<[8, 1], offset: 9>> to memref<3xf32, strided<[2], offset: 17>>
  linalg.add ins(%row, %v : memref<3xf32, strided<[2], offset: 17>>, memref<3xf32>) outs(%row : memref<3xf32, strided<[2], offset: 17>>)
  %0 = memref.load %x[%c2, %c3] : memref<?x8xf32>
  memref.store %0, %x[%c0, %c0] : memref<?x8xf32>
  return %0 : f32
}
