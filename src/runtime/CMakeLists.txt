tilewright_layer(USES dlpack::dlpack Threads::Threads ${CMAKE_DL_LIBS})

set(schema ${CMAKE_CURRENT_SOURCE_DIR}/ModuleFormat.fbs)
set(generated ${CMAKE_CURRENT_BINARY_DIR}/ModuleFormat_generated.h)
add_custom_command(
  OUTPUT ${generated}
  COMMAND ${FLATC} --cpp --gen-object-api --scoped-enums -o ${CMAKE_CURRENT_BINARY_DIR} ${schema}
  DEPENDS ${schema})
target_sources(tw_runtime PRIVATE ${generated})
