// Host functions of many shapes, around a few small kernels.
module attributes {gpu.container_module} {
  memref.global "private" constant @primes : memref<4xf32> = dense<[2.0, 3.0, 5.0, 7.0]>
  memref.global "private" @counts : memref<4xf32> = dense<1.0>

  gpu.module @kernels {
    gpu.func @scale(%factor: f32, %from: memref<?xf32, strided<[?], offset: ?>>,
                    %to: memref<?xf32, strided<[?], offset: ?>>) kernel {
      %i = gpu.block_id x
      %x = memref.load %from[%i] : memref<?xf32, strided<[?], offset: ?>>
      %y = arith.mulf %x, %factor : f32
      memref.store %y, %to[%i] : memref<?xf32, strided<[?], offset: ?>>
      gpu.return
    }

    gpu.func @widen(%a: i1, %b: i8, %c: i32, %d: i64, %e: f16, %f: bf16, %g: f32, %h: f64,
                    %out: memref<8xf64>) kernel {
      %0 = arith.uitofp %a : i1 to f64
      %1 = arith.sitofp %b : i8 to f64
      %2 = arith.sitofp %c : i32 to f64
      %3 = arith.sitofp %d : i64 to f64
      %4 = arith.extf %e : f16 to f64
      %5 = arith.extf %f : bf16 to f64
      %6 = arith.extf %g : f32 to f64
      %all = vector.from_elements %0, %1, %2, %3, %4, %5, %6, %h : vector<8xf64>
      %c0 = arith.constant 0 : index
      vector.store %all, %out[%c0] : memref<8xf64>, vector<8xf64>
      gpu.return
    }
  }

  func.func private @scale(%factor: f32, %from: memref<?xf32>, %to: memref<?xf32>) {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %n = memref.dim %from, %c0 : memref<?xf32>
    %a = memref.cast %from : memref<?xf32> to memref<?xf32, strided<[?], offset: ?>>
    %b = memref.cast %to : memref<?xf32> to memref<?xf32, strided<[?], offset: ?>>
    gpu.launch_func @kernels::@scale blocks in (%n, %c1, %c1) threads in (%c1, %c1, %c1)
        args(%factor : f32, %a : memref<?xf32, strided<[?], offset: ?>>,
             %b : memref<?xf32, strided<[?], offset: ?>>)
    return
  }

  // x * 1 * 2 * ... * steps, between two buffers.
  func.func @ping_pong(%x: memref<?xf32>, %steps: index) -> memref<?xf32> {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %n = memref.dim %x, %c0 : memref<?xf32>
    %t0 = gpu.wait async
    %a, %t1 = gpu.alloc async [%t0] (%n) : memref<?xf32>
    %b, %t2 = gpu.alloc async [%t1] (%n) : memref<?xf32>
    %t3 = gpu.memcpy async [%t2] %a, %x : memref<?xf32>, memref<?xf32>
    gpu.wait [%t3]
    %last:2 = scf.for %i = %c0 to %steps step %c1 iter_args(%from = %a, %to = %b)
        -> (memref<?xf32>, memref<?xf32>) {
      %next = arith.addi %i, %c1 : index
      %whole = arith.index_cast %next : index to i32
      %factor = arith.sitofp %whole : i32 to f32
      func.call @scale(%factor, %from, %to) : (f32, memref<?xf32>, memref<?xf32>) -> ()
      scf.yield %to, %from : memref<?xf32>, memref<?xf32>
    }
    gpu.dealloc %last#1 : memref<?xf32>
    return %last#0 : memref<?xf32>
  }

  // Divides x by its sum, which a host loop finds, and gives the sum too.
  func.func @normalize(%x: memref<?xf32>) -> f32 {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %zero = arith.constant 0.0 : f32
    %one = arith.constant 1.0 : f32
    %n = memref.dim %x, %c0 : memref<?xf32>
    %sum = scf.for %i = %c0 to %n step %c1 iter_args(%so_far = %zero) -> f32 {
      %element = memref.load %x[%i] : memref<?xf32>
      %more = arith.addf %so_far, %element : f32
      scf.yield %more : f32
    }
    %factor = arith.divf %one, %sum : f32
    call @scale(%factor, %x, %x) : (f32, memref<?xf32>, memref<?xf32>) -> ()
    return %sum : f32
  }

  // Below the first row, column `j` gets that row's elements, scaled.
  func.func @views(%m: memref<?x?xf32>, %j: index, %factor: f32) {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %rows = memref.dim %m, %c0 : memref<?x?xf32>
    %rest = arith.subi %rows, %c1 : index
    %row = memref.subview %m[0, 0] [1, %rest] [1, 1] : memref<?x?xf32> to memref<?xf32, strided<[1]>>
    %column = memref.subview %m[1, %j] [%rest, 1] [1, 1]
        : memref<?x?xf32> to memref<?xf32, strided<[?], offset: ?>>
    %from = memref.cast %row : memref<?xf32, strided<[1]>> to memref<?xf32, strided<[?], offset: ?>>
    gpu.launch_func @kernels::@scale blocks in (%rest, %c1, %c1) threads in (%c1, %c1, %c1)
        args(%factor : f32, %from : memref<?xf32, strided<[?], offset: ?>>,
             %column : memref<?xf32, strided<[?], offset: ?>>)
    return
  }

  // Doubles an array of even length, and negates one of odd length.
  func.func @branches(%x: memref<?xf32>) {
    %c0 = arith.constant 0 : index
    %c2 = arith.constant 2 : index
    %two = arith.constant 2.0 : f32
    %minus = arith.constant -1.0 : f32
    %n = memref.dim %x, %c0 : memref<?xf32>
    %odd = arith.remui %n, %c2 : index
    %is_even = arith.cmpi eq, %odd, %c0 : index
    scf.if %is_even {
      func.call @scale(%two, %x, %x) : (f32, memref<?xf32>, memref<?xf32>) -> ()
    } else {
      func.call @scale(%minus, %x, %x) : (f32, memref<?xf32>, memref<?xf32>) -> ()
    }
    return
  }

  func.func @scalars(%a: i1, %b: i8, %c: i32, %d: i64, %e: f16, %f: bf16, %g: f32, %h: f64)
      -> (memref<8xf64>, memref<8xf64>) {
    %c1 = arith.constant 1 : index
    %given = gpu.alloc () : memref<8xf64>
    gpu.launch_func @kernels::@widen blocks in (%c1, %c1, %c1) threads in (%c1, %c1, %c1)
        args(%a : i1, %b : i8, %c : i32, %d : i64, %e : f16, %f : bf16, %g : f32, %h : f64,
             %given : memref<8xf64>)
    %0 = arith.constant true
    %1 = arith.constant -3 : i8
    %2 = arith.constant -70000 : i32
    %3 = arith.constant -9223372036854775808 : i64
    %4 = arith.constant -1.5 : f16
    %5 = arith.constant 2.5 : bf16
    %6 = arith.constant -0.25 : f32
    %7 = arith.constant -0.0 : f64
    %fixed = gpu.alloc () : memref<8xf64>
    gpu.launch_func @kernels::@widen blocks in (%c1, %c1, %c1) threads in (%c1, %c1, %c1)
        args(%0 : i1, %1 : i8, %2 : i32, %3 : i64, %4 : f16, %5 : bf16, %6 : f32, %7 : f64,
             %fixed : memref<8xf64>)
    return %given, %fixed : memref<8xf64>, memref<8xf64>
  }

  // The integer arithmetic that sizes are made of.
  func.func @arithmetic(%a: i64, %b: i64) -> (i64, i64, i64, i64, i64, i64) {
    %0 = arith.divsi %a, %b : i64
    %1 = arith.remsi %a, %b : i64
    %2 = arith.floordivsi %a, %b : i64
    %3 = arith.ceildivsi %a, %b : i64
    %less = arith.cmpi sle, %a, %b : i64
    %4 = arith.select %less, %0, %b : i64
    %c2 = arith.constant 2 : i64
    %5 = arith.shrsi %a, %c2 : i64
    // The assertion makes sizes of them, which the device would compute otherwise.
    %6 = arith.addi %1, %2 : i64
    %7 = arith.addi %3, %4 : i64
    %8 = arith.addi %6, %7 : i64
    %c100 = arith.constant 100 : i64
    %is_small = arith.cmpi slt, %8, %c100 : i64
    cf.assert %is_small, "too large"
    return %0, %1, %2, %3, %4, %5 : i64, i64, i64, i64, i64, i64
  }

  func.func @globals() -> (memref<4xf32>, memref<2x3xi32>) {
    %primes = memref.get_global @primes : memref<4xf32>
    %counts = memref.get_global @counts : memref<4xf32>
    linalg.add ins(%primes, %counts : memref<4xf32>, memref<4xf32>) outs(%counts : memref<4xf32>)
    %filled = gpu.alloc () : memref<2x3xi32>
    %seven = arith.constant 7 : i32
    gpu.memset %filled, %seven : memref<2x3xi32>, i32
    return %counts, %filled : memref<4xf32>, memref<2x3xi32>
  }

  // Each thread of a three-dimensional launch writes its own number.
  func.func @three_dimensions(%out: memref<2x3x4x2x3x2xi32>) {
    %c2 = arith.constant 2 : index
    %c3 = arith.constant 3 : index
    %c4 = arith.constant 4 : index
    gpu.launch blocks(%bx, %by, %bz) in (%gx = %c4, %gy = %c3, %gz = %c2)
               threads(%tx, %ty, %tz) in (%sx = %c2, %sy = %c3, %sz = %c2) {
      %number = affine.apply affine_map<(a, b, c, d, e, f) -> (((((a * 3 + b) * 4 + c) * 2 + d) * 3 + e) * 2 + f)>
          (%bz, %by, %bx, %tz, %ty, %tx)
      %narrow = arith.index_cast %number : index to i32
      memref.store %narrow, %out[%bz, %by, %bx, %tz, %ty, %tx] : memref<2x3x4x2x3x2xi32>
      gpu.terminator
    }
    return
  }
}
