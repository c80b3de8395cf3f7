tilewright_layer(MLIR)

# A tuning record holds for the code that it was measured with. That is named by a digest of the
# sources that shape kernels, which is the same wherever they are built.
set(patterns graph schedule target tile backend compiler)
list(TRANSFORM patterns REPLACE ".+" "${PROJECT_SOURCE_DIR}/src/\\0/*")
file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${patterns})
list(FILTER sources INCLUDE REGEX "\\.(cpp|h|td)$")
set(version ${CMAKE_CURRENT_BINARY_DIR}/GeneratorVersion.cpp)
add_custom_command(
  OUTPUT ${version}
  COMMAND ${CMAKE_COMMAND} "-DSOURCES=${sources}" -DLLVM=${llvm_version} -DOUTPUT=${version}
          -P ${PROJECT_SOURCE_DIR}/cmake/GeneratorVersion.cmake
  DEPENDS ${sources}
  VERBATIM)
target_sources(tw_compiler PRIVATE ${version})
set_source_files_properties(${version} PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
