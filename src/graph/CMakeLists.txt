tilewright_layer(MLIR)
tilewright_dialect(graph Graph)
tilewright_dialect(graph Kernel)
tilewright_dialect(graph Indirect)
