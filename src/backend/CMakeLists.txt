tilewright_layer(MLIR)
