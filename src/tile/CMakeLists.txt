tilewright_layer(MLIR)
tilewright_dialect(tile Tile)
