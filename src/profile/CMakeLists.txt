tilewright_layer(USES dlpack::dlpack nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
# It is part of the runtime library, whose size counts. Only the probes have to be fast.
target_compile_options(tw_profile PRIVATE -Oz)
set_source_files_properties(cpu/CpuLimits.cpp PROPERTIES COMPILE_OPTIONS "-O2;-ffp-contract=fast")
