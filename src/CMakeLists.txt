# In order: each layer may include only from the ones before it.
set(layers support target runtime sim profile schedule graph frontend reference tile backend compiler tune cli)
foreach(layer IN LISTS layers)
  add_subdirectory(${layer})
endforeach()

# The compiler is linked once, for both the command and the Python module. It exports only our own
# names, so that it can share a process with another LLVM.
list(TRANSFORM layers PREPEND tw_ OUTPUT_VARIABLE targets)
add_library(tilewright_compiler SHARED OlderGlibc.cpp)
target_link_libraries(tilewright_compiler PRIVATE ${targets} mlir_archives)
target_link_libraries(tilewright_compiler INTERFACE tl::expected fmt::fmt-header-only)
target_include_directories(tilewright_compiler INTERFACE . ../include)
target_include_directories(tilewright_compiler SYSTEM INTERFACE ${CMAKE_CURRENT_BINARY_DIR})
target_link_options(tilewright_compiler PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map
  LINKER:--no-undefined LINKER:-Bsymbolic LINKER:--build-id)
if(NOT SKBUILD) # It starts a little sooner, but needs glibc 2.36.
  target_link_options(tilewright_compiler PRIVATE LINKER:-z,pack-relative-relocs)
endif()
set_target_properties(tilewright_compiler PROPERTIES
  OUTPUT_NAME tilewright LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)

add_executable(tilewright cli/Main.cpp)
target_link_libraries(tilewright PRIVATE tilewright_compiler)
