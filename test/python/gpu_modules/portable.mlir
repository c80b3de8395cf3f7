// Uses what all three vendors have: shared and private memory, vectors, math, bf16 and atomics.
module attributes {gpu.container_module} {
  gpu.module @portable {
    func.func private @squash(%x: f32) -> f32 {
      %y = math.tanh %x : f32
      return %y : f32
    }

    // Reverses each row of tanh + erf of one element in four, and adds up all of x.
    gpu.func @reverse(%x: memref<?x64x4xf32>, %y: memref<?x64xbf16>, %total: memref<f32>)
        workgroup(%row: memref<64xf32, #gpu.address_space<workgroup>>) kernel {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %zero = arith.constant 0.0 : f32
      %block = gpu.block_id x
      %thread = gpu.thread_id x
      %threads = gpu.block_dim x
      %four = vector.transfer_read %x[%block, %thread, %c0], %zero : memref<?x64x4xf32>, vector<4xf32>
      %stack = memref.alloca() : memref<4xf32>
      vector.store %four, %stack[%c0] : memref<4xf32>, vector<4xf32>
      %c4 = arith.constant 4 : index
      %which = arith.remui %thread, %c4 : index
      %picked = memref.load %stack[%which] : memref<4xf32>
      %squashed = func.call @squash(%picked) : (f32) -> f32
      %erf = math.erf %picked : f32
      %both = arith.addf %squashed, %erf : f32
      memref.store %both, %row[%thread] : memref<64xf32, #gpu.address_space<workgroup>>
      gpu.barrier
      %last = arith.subi %threads, %c1 : index
      %mirror = arith.subi %last, %thread : index
      %other = memref.load %row[%mirror] : memref<64xf32, #gpu.address_space<workgroup>>
      %narrow = arith.truncf %other : f32 to bf16
      memref.store %narrow, %y[%block, %thread] : memref<?x64xbf16>

      %own = vector.reduction <add>, %four : vector<4xf32> into f32
      %sum = gpu.subgroup_reduce add %own : (f32) -> f32
      %lane = gpu.lane_id
      %leads = arith.cmpi eq, %lane, %c0 : index
      scf.if %leads {
        memref.atomic_rmw addf %sum, %total[] : (f32, memref<f32>) -> f32
      }
      gpu.return
    }
  }

  func.func @main(%x: memref<?x64x4xf32>) -> (memref<?x64xbf16>, memref<f32>) {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c64 = arith.constant 64 : index
    %zero = arith.constant 0.0 : f32
    %rows = memref.dim %x, %c0 : memref<?x64x4xf32>
    %y = gpu.alloc (%rows) : memref<?x64xbf16>
    %total = gpu.alloc () : memref<f32>
    gpu.memset %total, %zero : memref<f32>, f32
    gpu.launch_func @portable::@reverse blocks in (%rows, %c1, %c1) threads in (%c64, %c1, %c1)
        args(%x : memref<?x64x4xf32>, %y : memref<?x64xbf16>, %total : memref<f32>)
    return %y, %total : memref<?x64xbf16>, memref<f32>
  }
}
