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

# The mock opens this from its own folder. It has an LLVM of its own, since ours exports none.
add_library(amdgpu_emulator MODULE
  amdgpu/Block.cpp amdgpu/Emulator.cpp amdgpu/Intrinsics.cpp amdgpu/Matrices.cpp)
target_include_directories(amdgpu_emulator SYSTEM PRIVATE ${TILEWRIGHT_LLVM_ROOT}/include)
target_link_libraries(amdgpu_emulator PRIVATE tw_support ${TILEWRIGHT_LLVM_ROOT}/lib/libLLVM.so)
set_source_files_properties(amdgpu/Emulator.cpp PROPERTIES COMPILE_OPTIONS -O0)
set_target_properties(amdgpu_emulator PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/mock-rocm/lib)
set_target_properties(mock_hip PROPERTIES BUILD_RPATH $ORIGIN)
add_dependencies(mock_hip amdgpu_emulator)
