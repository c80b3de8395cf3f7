# Host detection, on processors that QEMU emulates. It has no AVX-512, so its Ice Lake is a known
# model with features hidden.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  add_executable(print_host_chip target/probe/PrintHostChip.cpp)
  target_link_libraries(print_host_chip PRIVATE tw_support tw_target)
  set(models Nehalem Haswell EPYC-Rome Icelake-Server EPYC-Milan,-fma)
  set(answers "lacks AVX2" haswell znver2 x86-64-v3 "lacks AVX2 and FMA")
  foreach(model answer IN ZIP_LISTS models answers)
    add_test(NAME host_${model} COMMAND qemu-x86_64 -cpu ${model} $<TARGET_FILE:print_host_chip>)
    set_tests_properties(host_${model} PROPERTIES PASS_REGULAR_EXPRESSION ${answer})
  endforeach()
endif()
