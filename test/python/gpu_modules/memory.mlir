// Host functions whose results depend on which memory is shared, and on what wraps.
memref.global "private" @counter : memref<i32> = dense<7>

// a += 1; b += 1; a += c
func.func @aliases(%a: memref<?xi32>, %b: memref<?xi32>, %c: memref<?xi32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %one = arith.constant 1 : i32
  %n = memref.dim %a, %c0 : memref<?xi32>
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %n, %sy = %c1, %sz = %c1) {
    %0 = memref.atomic_rmw addi %one, %a[%tx] : (i32, memref<?xi32>) -> i32
    %1 = memref.atomic_rmw addi %one, %b[%tx] : (i32, memref<?xi32>) -> i32
    %2 = memref.load %c[%tx] : memref<?xi32>
    %3 = memref.atomic_rmw addi %2, %a[%tx] : (i32, memref<?xi32>) -> i32
    gpu.terminator
  }
  return
}

// The last launch reads %first through its address alone.
func.func @address(%out: memref<i32>) {
  %c1 = arith.constant 1 : index
  %one = arith.constant 1 : i32
  %ten = arith.constant 10 : i32
  %first = memref.alloc() : memref<i32>
  %index = memref.extract_aligned_pointer_as_index %first : memref<i32> -> index
  %address = arith.index_cast %index : index to i64
  memref.store %one, %first[] : memref<i32>
  %second = memref.alloc() : memref<i32>
  gpu.memset %second, %ten : memref<i32>, i32
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %c1, %sy = %c1, %sz = %c1) {
    %pointer = llvm.inttoptr %address : i64 to !llvm.ptr
    %0 = llvm.load %pointer : !llvm.ptr -> i32
    %1 = memref.load %second[] : memref<i32>
    %2 = arith.addi %0, %1 : i32
    memref.store %2, %out[] : memref<i32>
    gpu.terminator
  }
  return
}

func.func @variable() -> memref<i32> {
  %c1 = arith.constant 1 : index
  %ten = arith.constant 10 : i32
  %outside = memref.get_global @counter : memref<i32>
  %0 = memref.atomic_rmw addi %ten, %outside[] : (i32, memref<i32>) -> i32
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %c1, %sy = %c1, %sz = %c1) {
    %inside = memref.get_global @counter : memref<i32>
    %1 = memref.load %inside[] : memref<i32>
    %2 = arith.addi %1, %1 : i32
    memref.store %2, %inside[] : memref<i32>
    gpu.terminator
  }
  return %outside : memref<i32>
}

func.func @wrapping(%a: i32, %b: i32, %wide: i64, %out: memref<i32>) -> (i1, i32, i64) {
  %c1 = arith.constant 1 : index
  %below = arith.cmpi ult, %a, %b : i32
  %quotient = arith.divsi %a, %b : i32
  %square = arith.muli %wide, %wide : i64
  %factor = arith.constant 1103515245 : i32
  %hash = arith.muli %a, %factor : i32
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %c1, %sy = %c1, %sz = %c1) {
    memref.store %hash, %out[] : memref<i32>
    gpu.terminator
  }
  return %below, %quotient, %square : i1, i32, i64
}
