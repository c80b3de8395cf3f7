// RUN: %against_numpy %s %t
// RUN: %against_numpy %s %t --device sim

// NUMPY: scheduled(a=f32(9, 4), b=f32(4, 6), c=f32(9, 6)) -> a @ b
func.func @scheduled(%a: memref<9x4xf32> {llvm.noalias}, %b: memref<4x6xf32>, %c: memref<9x6xf32>) {
  %zero = arith.constant 0.0 : f32
  linalg.fill ins(%zero : f32) outs(%c : memref<9x6xf32>)
  linalg.matmul {loop.dims = ["m", "n", "r"], loop.schedule = {"m", "n", "r", "m#4" = {"unroll"}}}
      ins(%a, %b : memref<9x4xf32>, memref<4x6xf32>) outs(%c : memref<9x6xf32>)
  return
}

// What is returned comes first, then the arguments that are written.
// NUMPY: swap(a=f32(2, 3), unused=f32(1), b=f32(6)) -> a, b.reshape(2, 3), a.ravel() + b
func.func @swap(%a: memref<?x3xf32>, %unused: memref<1xf32>, %b: memref<?xf32>) -> memref<?x3xf32> {
  %c0 = arith.constant 0 : index
  %rows = memref.dim %a, %c0 : memref<?x3xf32>
  %saved = memref.alloc(%rows) : memref<?x3xf32>
  memref.copy %a, %saved : memref<?x3xf32> to memref<?x3xf32>
  %flatA = memref.collapse_shape %a [[0, 1]] : memref<?x3xf32> into memref<?xf32>
  %flatSaved = memref.collapse_shape %saved [[0, 1]] : memref<?x3xf32> into memref<?xf32>
  memref.copy %b, %flatA : memref<?xf32> to memref<?xf32>
  call @addTo(%flatSaved, %b) : (memref<?xf32>, memref<?xf32>) -> ()
  return %saved : memref<?x3xf32>
}

func.func private @addTo(%x: memref<?xf32>, %total: memref<?xf32>) {
  linalg.add ins(%x, %total : memref<?xf32>, memref<?xf32>) outs(%total : memref<?xf32>)
  return
}

memref.global "private" constant @table : memref<3xi32> = dense<[10, 20, 30]>

// NUMPY: global(x=i32(3)) -> x * np.int32([10, 20, 30])
func.func @global(%x: memref<3xi32>) {
  %table = memref.get_global @table : memref<3xi32>
  %scratch = memref.alloc() : memref<3xi32>
  linalg.mul ins(%x, %table : memref<3xi32>, memref<3xi32>) outs(%scratch : memref<3xi32>)
  memref.copy %scratch, %x : memref<3xi32> to memref<3xi32>
  memref.dealloc %scratch : memref<3xi32>
  return
}
