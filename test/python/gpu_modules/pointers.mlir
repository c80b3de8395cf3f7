// A kernel in the llvm dialect, which takes each memref as one pointer.
module attributes {gpu.container_module} {
  gpu.module @kernels {
    llvm.func @bare(%to: !llvm.ptr<1>, %from: !llvm.ptr<1>, %add: i32) attributes {gpu.kernel, nvvm.kernel} {
      %x = llvm.load %from : !llvm.ptr<1> -> i32
      %y = llvm.add %x, %add : i32
      llvm.store %y, %to : i32, !llvm.ptr<1>
      llvm.return
    }
  }

  func.func @pointers(%to: memref<i32>, %from: memref<i32>, %add: i32) {
    %c1 = arith.constant 1 : index
    gpu.launch_func @kernels::@bare blocks in (%c1, %c1, %c1) threads in (%c1, %c1, %c1)
        args(%to : memref<i32>, %from : memref<i32>, %add : i32)
    return
  }
}
