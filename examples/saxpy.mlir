// y += alpha * x, as a hand-written kernel with the host function that launches it.
//
//   tilewright check examples/saxpy.mlir -t cuda:sm_90a -t rocm:gfx942 -t xe:pvc
//   tilewright compile examples/saxpy.mlir -t cuda:sm_90a -t rocm:gfx942 -t xe:pvc --emit binary -o out/
//   tilewright run examples/saxpy.mlir -d sim --dim x_0=8
module attributes {gpu.container_module} {
  gpu.module @kernels {
    gpu.func @saxpy(%alpha: f32, %x: memref<?xf32>, %y: memref<?xf32>) kernel {
      %c0 = arith.constant 0 : index
      %i = gpu.global_id x
      %n = memref.dim %y, %c0 : memref<?xf32>
      %inside = arith.cmpi ult, %i, %n : index
      scf.if %inside {
        %xi = memref.load %x[%i] : memref<?xf32>
        %yi = memref.load %y[%i] : memref<?xf32>
        %sum = math.fma %alpha, %xi, %yi : f32
        memref.store %sum, %y[%i] : memref<?xf32>
      }
      gpu.return
    }
  }

  func.func @main(%alpha: f32, %x: memref<?xf32>, %y: memref<?xf32>) {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %threads = arith.constant 256 : index
    %n = memref.dim %y, %c0 : memref<?xf32>
    %m = memref.dim %x, %c0 : memref<?xf32>
    %same = arith.cmpi eq, %m, %n : index
    cf.assert %same, "x and y differ in length"
    %blocks = arith.ceildivui %n, %threads : index
    gpu.launch_func @kernels::@saxpy blocks in (%blocks, %c1, %c1) threads in (%threads, %c1, %c1)
        args(%alpha : f32, %x : memref<?xf32>, %y : memref<?xf32>)
    return
  }
}
