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

add_test(NAME c_api COMMAND ${PROJECT_SOURCE_DIR}/test/c/run.sh ${PROJECT_BINARY_DIR} ${CMAKE_C_COMPILER})
