tilewright_layer(MLIR USES nlohmann_json::nlohmann_json Threads::Threads ${CMAKE_DL_LIBS})
