tilewright_layer(USES dlpack::dlpack Threads::Threads ${CMAKE_DL_LIBS})

set(schema ${CMAKE_CURRENT_SOURCE_DIR}/ModuleFormat.fbs)
set(generated ${CMAKE_CURRENT_BINARY_DIR}/ModuleFormat_generated.h)
add_custom_command(
  OUTPUT ${generated}
  COMMAND ${FLATC} --cpp --gen-object-api --scoped-enums -o ${CMAKE_CURRENT_BINARY_DIR} ${schema}
  DEPENDS ${schema})
target_sources(tw_runtime PRIVATE ${generated})

# At -O2, each place that passes an error on gets its own copy of Error's moves and destructor, and
# those are most of the code. The runtime library's size counts, so only a CPU's calls pay for that.
file(GLOB gpu_sources gpu/*.cpp cuda/*.cpp hip/*.cpp opencl/*.cpp)
set_source_files_properties(${gpu_sources} Device.cpp Module.cpp Timer.cpp cpu/SharedObject.cpp
                            PROPERTIES COMPILE_OPTIONS -Oz)
