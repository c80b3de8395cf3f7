// c += a @ b on memrefs of any size. The new c is the result.
//
//   tilewright run examples/matmul.mlir --dim a_0=2 --dim b_1=3
//   tilewright run examples/matmul.mlir --device sim --check -o c.npy

func.func @matmul(%a: memref<?x?xf16>, %b: memref<?x?xf16>, %c: memref<?x?xf32>) {
  linalg.matmul ins(%a, %b : memref<?x?xf16>, memref<?x?xf16>) outs(%c : memref<?x?xf32>)
  return
}
