# HIP's and OpenCL's own headers, which only tests use.
find_path(HIP_HEADERS hip/hip_runtime_api.h HINTS /opt/rocm/include REQUIRED)
find_path(OPENCL_HEADERS CL/cl_ext.h REQUIRED)
add_library(vendor_headers INTERFACE)
target_include_directories(vendor_headers SYSTEM INTERFACE ${HIP_HEADERS} ${OPENCL_HEADERS})

# With ROCM_PATH=build/mock-rocm, the device hip uses this in place of AMD's runtime.
add_library(mock_hip SHARED Hip.cpp Hiprtc.cpp)
target_link_libraries(mock_hip PRIVATE vendor_headers ${CMAKE_DL_LIBS})
target_compile_definitions(mock_hip PRIVATE __HIP_PLATFORM_AMD__ TW_CXX="${CMAKE_CXX_COMPILER}")
set_target_properties(mock_hip PROPERTIES
  OUTPUT_NAME amdhip64 SOVERSION 7 LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/mock-rocm/lib)
