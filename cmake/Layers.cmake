# tilewright_layer([MLIR] [USES library...]) makes the current folder of src/ the target tw_FOLDER.
# It builds every .cpp below it, and may include only from the layers that were added before it.
function(tilewright_layer)
  cmake_parse_arguments(LAYER "MLIR" "" "USES" ${ARGN})
  get_filename_component(name ${CMAKE_CURRENT_SOURCE_DIR} NAME)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp *.h)
  list(FILTER sources EXCLUDE REGEX "/Main\\.cpp$")
  get_property(earlier GLOBAL PROPERTY TILEWRIGHT_LAYERS)
  set_property(GLOBAL APPEND PROPERTY TILEWRIGHT_LAYERS ${name})

  set(allowed ${earlier} ${name} tilewright)
  if(LAYER_MLIR)
    list(APPEND allowed mlir llvm lld)
  endif()
  list(JOIN allowed "|" allowed)
  set(stamp ${CMAKE_CURRENT_BINARY_DIR}/includes.checked)
  add_custom_command(
    OUTPUT ${stamp}
    COMMAND ${CMAKE_COMMAND} -DFOLDER=${CMAKE_CURRENT_SOURCE_DIR} -DALLOWED=${allowed}
            -DSTAMP=${stamp} -P ${PROJECT_SOURCE_DIR}/cmake/CheckIncludes.cmake
    DEPENDS ${sources}
    COMMENT "Checking the includes of src/${name}"
    VERBATIM)

  add_library(tw_${name} OBJECT ${sources} ${stamp} ${PROJECT_BINARY_DIR}/empty.cpp)
  target_include_directories(tw_${name} PUBLIC ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/include)
  target_include_directories(tw_${name} SYSTEM PUBLIC ${PROJECT_BINARY_DIR}/src)
  target_link_libraries(tw_${name} PUBLIC tl::expected fmt::fmt-header-only ${LAYER_USES})
  foreach(layer IN LISTS earlier)
    add_dependencies(tw_${name} tw_${layer}) # for their generated headers
  endforeach()
  if(LAYER_MLIR)
    target_link_libraries(tw_${name} PRIVATE mlir_headers)
    target_precompile_headers(tw_${name} REUSE_FROM mlir_pch)
  endif()
endfunction()
