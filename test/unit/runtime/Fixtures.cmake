# Two shared objects stand in for compiled kernels. They have the same symbols, and differ in sign.
foreach(sign IN ITEMS 1 -1)
  add_library(test_kernels${sign} MODULE runtime/Kernels.c)
  target_compile_definitions(test_kernels${sign} PRIVATE "SIGN=(${sign})")
  add_dependencies(runtime_test test_kernels${sign})
endforeach()
target_compile_definitions(runtime_test PRIVATE # from the folder of the test program
  TW_KERNELS="../lib/libtest_kernels1.so" TW_NEGATED_KERNELS="../lib/libtest_kernels-1.so")

add_dependencies(runtime_test mock_hip)
target_link_libraries(runtime_test PRIVATE vendor_headers)

# Our declarations of the driver API are checked against NVIDIA's.
file(GLOB packaged $ENV{XDG_CACHE_HOME}/tilewright-dev/venv/lib/*/site-packages/nvidia/cu*/include
     $ENV{HOME}/.cache/tilewright-dev/venv/lib/*/site-packages/nvidia/cu*/include)
find_path(CUDA_HEADERS cuda.h HINTS $ENV{CUDA_HOME}/include /usr/local/cuda/include ${packaged})
if(CUDA_HEADERS)
  target_include_directories(runtime_test SYSTEM PRIVATE ${CUDA_HEADERS})
endif()

# The same tests, and the layers that they are about, under sanitizers: `make test-sanitizers`.
file(GLOB_RECURSE sanitized CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/support/*.cpp
     ${PROJECT_SOURCE_DIR}/src/target/*.cpp ${PROJECT_SOURCE_DIR}/src/runtime/*.cpp runtime/*.cpp)
list(FILTER sanitized EXCLUDE REGEX "DriverTest") # which compare declarations, and run nothing
foreach(sanitizers IN ITEMS address,undefined thread)
  string(REGEX MATCH "^[a-z]+" name ${sanitizers})
  set(program runtime_test_${name})
  add_executable(${program} EXCLUDE_FROM_ALL ${sanitized})
  add_dependencies(${program} test_kernels1 test_kernels-1 mock_hip)
  target_link_libraries(${program} PRIVATE tw_sim dlpack::dlpack GTest::gmock GTest::gtest_main)
  target_compile_definitions(${program} PRIVATE $<TARGET_PROPERTY:runtime_test,COMPILE_DEFINITIONS>)
  target_compile_options(${program} PRIVATE -O0 -g1 -fsanitize=${sanitizers} -fno-sanitize-recover=all)
  target_link_options(${program} PRIVATE -fsanitize=${sanitizers})
endforeach()

add_test(NAME c_api COMMAND ${PROJECT_SOURCE_DIR}/test/c/run.sh ${PROJECT_BINARY_DIR} ${CMAKE_C_COMPILER})
