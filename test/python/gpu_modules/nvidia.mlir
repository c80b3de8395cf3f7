// Tensor cores, tensor maps, clusters and dynamic shared memory. It needs sm_90a.
!shared = memref<?xi8, #gpu.address_space<workgroup>>
!tile = memref<64x64xf16, #gpu.address_space<workgroup>>
!map = !nvgpu.tensormap.descriptor<tensor = !tile, swizzle = swizzle_128b, l2promo = none, oob = zero, interleave = none>
!barrier = !nvgpu.mbarrier.group<memorySpace = #gpu.address_space<workgroup>>
!operand = !nvgpu.warpgroup.descriptor<tensor = !tile>
!sums = !nvgpu.warpgroup.accumulator<fragmented = vector<64x64xf32>>

func.func @wmma(%a: memref<16x16xf16>, %b: memref<16x16xf16>, %c: memref<16x16xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c32 = arith.constant 32 : index
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %c32, %sy = %c1, %sz = %c1) {
    %0 = gpu.subgroup_mma_load_matrix %a[%c0, %c0] {leadDimension = 16 : index}
        : memref<16x16xf16> -> !gpu.mma_matrix<16x16xf16, "AOp">
    %1 = gpu.subgroup_mma_load_matrix %b[%c0, %c0] {leadDimension = 16 : index}
        : memref<16x16xf16> -> !gpu.mma_matrix<16x16xf16, "BOp">
    %2 = gpu.subgroup_mma_load_matrix %c[%c0, %c0] {leadDimension = 16 : index}
        : memref<16x16xf32> -> !gpu.mma_matrix<16x16xf32, "COp">
    %3 = gpu.subgroup_mma_compute %0, %1, %2
        : !gpu.mma_matrix<16x16xf16, "AOp">, !gpu.mma_matrix<16x16xf16, "BOp"> -> !gpu.mma_matrix<16x16xf32, "COp">
    gpu.subgroup_mma_store_matrix %3, %c[%c0, %c0] {leadDimension = 16 : index}
        : !gpu.mma_matrix<16x16xf32, "COp">, memref<16x16xf32>
    gpu.terminator
  }
  return
}

// c = a @ b, through TMA and wgmma, in more shared memory than a launch gets without asking.
func.func @warpgroup(%a: memref<64x64xf16>, %b: memref<64x64xf16>, %c: memref<64x64xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c64 = arith.constant 64 : index
  %c128 = arith.constant 128 : index
  %bytes = arith.constant 65536 : i32
  %any_a = memref.cast %a : memref<64x64xf16> to memref<*xf16>
  %any_b = memref.cast %b : memref<64x64xf16> to memref<*xf16>
  %map_a = nvgpu.tma.create.descriptor %any_a box[%c64, %c64] : memref<*xf16> -> !map
  %map_b = nvgpu.tma.create.descriptor %any_b box[%c64, %c64] : memref<*xf16> -> !map
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %c128, %sy = %c1, %sz = %c1)
             dynamic_shared_memory_size %bytes {
    %half = arith.constant 8192 : index
    %both = arith.constant 16384 : index
    %far = arith.constant 49152 : index
    %memory = gpu.dynamic_shared_memory : !shared
    %tile_a = memref.view %memory[%c0][] : !shared to !tile
    %tile_b = memref.view %memory[%half][] : !shared to !tile
    %tile_c = memref.view %memory[%far][] : !shared to memref<64x64xf32, #gpu.address_space<workgroup>>
    %full = nvgpu.mbarrier.create -> !barrier
    %leads = arith.cmpi eq, %tx, %c0 : index
    scf.if %leads {
      nvgpu.mbarrier.init %full[%c0], %c1 : !barrier
      nvvm.fence.proxy {kind = #nvvm.proxy_kind<async.shared>, space = #nvvm.shared_space<cta>}
    }
    gpu.barrier
    scf.if %leads {
      nvgpu.mbarrier.arrive.expect_tx %full[%c0], %both : !barrier
      nvgpu.tma.async.load %map_a[%c0, %c0], %full[%c0] to %tile_a : !map, !barrier -> !tile
      nvgpu.tma.async.load %map_b[%c0, %c0], %full[%c0] to %tile_b : !map, !barrier -> !tile
    }
    %phase = arith.constant false
    %ticks = arith.constant 1000000 : index
    nvgpu.mbarrier.try_wait.parity %full[%c0], %phase, %ticks : !barrier
    %left = nvgpu.warpgroup.generate.descriptor %tile_a, %map_a : !tile, !map -> !operand
    %right = nvgpu.warpgroup.generate.descriptor %tile_b, %map_b : !tile, !map -> !operand
    %zeros = nvgpu.warpgroup.mma.init.accumulator -> !sums
    %sums = nvgpu.warpgroup.mma %left, %right, %zeros {transposeB} : !operand, !operand, !sums -> !sums
    nvvm.wgmma.wait.group.sync.aligned 0
    nvgpu.warpgroup.mma.store %sums, %tile_c : !sums to memref<64x64xf32, #gpu.address_space<workgroup>>
    gpu.barrier
    scf.for %i = %tx to %c64 step %c128 {
      %row = vector.load %tile_c[%i, %c0] : memref<64x64xf32, #gpu.address_space<workgroup>>, vector<64xf32>
      vector.store %row, %c[%i, %c0] : memref<64x64xf32>, vector<64xf32>
    }
    gpu.terminator
  }
  return
}

// Each block writes its cluster's number and its place in it.
func.func @clusters(%out: memref<6x2xindex>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c6 = arith.constant 6 : index
  gpu.launch clusters(%cx, %cy, %cz) in (%kx = %c2, %ky = %c1, %kz = %c1)
             blocks(%bx, %by, %bz) in (%gx = %c6, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %c1, %sy = %c1, %sz = %c1) {
    %place = gpu.cluster_block_id x
    memref.store %cx, %out[%bx, %c0] : memref<6x2xindex>
    memref.store %place, %out[%bx, %c1] : memref<6x2xindex>
    gpu.terminator
  }
  return
}
