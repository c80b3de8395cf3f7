// The scalar ops that only MLIR can ask for, and that CUDA Tile lacks.
// RUN: tilewright run %s -t cutile:sm_80 -d sim --check -o %t.a.npy -o %t.b.npy

#each = affine_map<(i) -> (i)>

func.func @main(%x: tensor<200xf32>) -> (tensor<200xi32>, tensor<200xf32>) {
  %counts = tensor.empty() : tensor<200xi32>
  %reals = tensor.empty() : tensor<200xf32>
  %a, %b = linalg.generic {indexing_maps = [#each, #each, #each], iterator_types = ["parallel"]}
      ins(%x : tensor<200xf32>) outs(%counts, %reals : tensor<200xi32>, tensor<200xf32>) {
  ^bb0(%in: f32, %count: i32, %real: f32):
    %seven = arith.constant 7 : i32
    %bits = arith.bitcast %in : f32 to i32
    %ones = math.ctpop %bits : i32
    %shifted = arith.shrui %bits, %ones : i32
    %leading = math.ctlz %shifted : i32
    %trailing = math.cttz %shifted : i32
    %up = arith.ceildivsi %bits, %seven : i32
    %0 = arith.shli %ones, %seven : i32
    %1 = arith.addi %0, %leading : i32
    %2 = arith.shli %1, %seven : i32
    %3 = arith.addi %2, %trailing : i32
    %4 = arith.xori %3, %up : i32

    %root = math.sqrt %in : f32
    %ordered = arith.cmpf ord, %in, %root : f32
    %unordered = arith.cmpf uno, %root, %in : f32
    %rounded = math.round %in : f32
    %power = math.fpowi %in, %seven : f32, i32
    %5 = arith.select %ordered, %rounded, %power : f32
    %6 = arith.sitofp %unordered : i1 to f32
    %7 = arith.addf %5, %6 : f32
    linalg.yield %4, %7 : i32, f32
  } -> (tensor<200xi32>, tensor<200xf32>)
  return %a, %b : tensor<200xi32>, tensor<200xf32>
}
