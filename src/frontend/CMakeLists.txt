tilewright_layer(MLIR)

file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/toy)
tilewright_dialect(frontend toy/Toy)
