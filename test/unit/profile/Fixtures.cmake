# Our declarations of CUPTI, and our occupancy, are checked against NVIDIA's headers.
file(GLOB packaged $ENV{XDG_CACHE_HOME}/tilewright-dev/venv/lib/*/site-packages/nvidia/cu*/include
     $ENV{HOME}/.cache/tilewright-dev/venv/lib/*/site-packages/nvidia/cu*/include)
find_path(CUPTI_HEADERS cupti_range_profiler.h PATH_SUFFIXES include extras/CUPTI/include
          HINTS $ENV{CUDA_HOME} /usr/local/cuda ${packaged})
find_path(CUDA_HEADERS cuda.h HINTS $ENV{CUDA_HOME}/include /usr/local/cuda/include ${packaged})
if(CUPTI_HEADERS AND CUDA_HEADERS)
  target_include_directories(profile_test SYSTEM PRIVATE ${CUPTI_HEADERS} ${CUDA_HEADERS})
endif()

# The runtime's modules that are made by hand, of which only those for a GPU are used here.
target_sources(profile_test PRIVATE runtime/Fixture.cpp)
target_compile_definitions(profile_test PRIVATE TW_KERNELS="")
