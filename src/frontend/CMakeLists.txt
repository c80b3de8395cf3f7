tilewright_layer(MLIR)

file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/toy)
tilewright_dialect(frontend toy/Toy)

# ONNX's own schema. Only onnx/Model.cpp includes the generated headers.
set(folder ${CMAKE_CURRENT_BINARY_DIR}/onnx)
set(schemas ${ONNX_SCHEMA_DIR}/onnx.proto ${CMAKE_CURRENT_SOURCE_DIR}/onnx/Additions.proto)
set(generated ${folder}/onnx.pb.cc ${folder}/Additions.pb.cc)
file(MAKE_DIRECTORY ${folder})
add_custom_command(
  OUTPUT ${generated} ${folder}/onnx.pb.h ${folder}/Additions.pb.h
  COMMAND ${PROTOC} --cpp_out=${folder} -I${ONNX_SCHEMA_DIR} -I${CMAKE_CURRENT_SOURCE_DIR}/onnx
          ${schemas}
  DEPENDS ${schemas})
target_sources(tw_frontend PRIVATE ${generated})
set_source_files_properties(${generated} PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
target_link_libraries(tw_frontend PUBLIC ${PROTOBUF_LITE})
