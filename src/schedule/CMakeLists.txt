tilewright_layer(USES nlohmann_json::nlohmann_json ${SQLITE_ARCHIVE} ${CMAKE_DL_LIBS})
