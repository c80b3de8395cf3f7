# libFuzzer programs, which `make fuzz` builds and runs. Each has its own copy of the files under
# test, with ASan and UBSan. The linker takes what those lack from an archive of the ordinary objects.
get_property(layers GLOBAL PROPERTY TILEWRIGHT_LAYERS)
list(TRANSFORM layers PREPEND tw_)
add_library(fuzz_ordinary STATIC EXCLUDE_FROM_ALL)
target_link_libraries(fuzz_ordinary PRIVATE ${layers} mlir_archives)
add_custom_target(fuzzers)

# tilewright_fuzzer(NAME SOURCES file... TESTS pattern...), with patterns below src/.
function(tilewright_fuzzer name)
  cmake_parse_arguments(FUZZER "" "" "SOURCES;TESTS" ${ARGN})
  list(TRANSFORM FUZZER_TESTS PREPEND ${PROJECT_SOURCE_DIR}/src/)
  file(GLOB tested CONFIGURE_DEPENDS ${FUZZER_TESTS})
  add_library(fuzzed_${name} OBJECT EXCLUDE_FROM_ALL ${tested})
  set_target_properties(fuzzed_${name} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  add_dependencies(fuzzed_${name} tw_frontend) # for the generated headers
  target_include_directories(fuzzed_${name} PUBLIC ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/include)
  target_include_directories(fuzzed_${name} SYSTEM PUBLIC ${PROJECT_BINARY_DIR}/src ${TILEWRIGHT_LLVM_ROOT}/include)
  target_link_libraries(fuzzed_${name} PUBLIC fmt::fmt-header-only)
  target_compile_options(fuzzed_${name} PUBLIC -O0 -Wno-deprecated-declarations PRIVATE -g1
    -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize=vptr,function,null,alignment,pointer-overflow)
  # With this header, LLVM's classes are as its archives have them, and not as ASan would make them.
  target_precompile_headers(fuzzed_${name} REUSE_FROM mlir_pch)
  target_compile_options(fuzzed_${name} PRIVATE "SHELL:-Xclang -fno-validate-pch")

  add_executable(fuzz_${name} EXCLUDE_FROM_ALL Fuzzer.cpp ${FUZZER_SOURCES})
  target_link_libraries(fuzz_${name} PRIVATE fuzzed_${name} fuzz_ordinary)
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer,address,undefined)
  add_dependencies(fuzzers fuzz_${name})
endfunction()

tilewright_fuzzer(toy SOURCES Toy.cpp
  TESTS frontend/toy/Lexer.cpp frontend/toy/Parser.cpp frontend/toy/Ast.cpp
        frontend/toy/Definitions.cpp frontend/toy/Generator.cpp)
tilewright_fuzzer(schedule SOURCES Schedule.cpp
  TESTS schedule/*Json.cpp schedule/Keys.cpp schedule/Description.cpp schedule/Legality.cpp
        frontend/MlirText.cpp frontend/linalg/ScheduleText.cpp)
tilewright_fuzzer(ptx SOURCES Ptx.cpp
  TESTS sim/ptx/*.cpp sim/isa/Control.cpp sim/isa/Memory.cpp sim/isa/Matrix.cpp sim/isa/BulkCopy.cpp
        sim/isa/TensorMoves.cpp sim/isa/WarpgroupMatrix.cpp sim/isa/LentRegisters.cpp)
tilewright_fuzzer(npy SOURCES Npy.cpp TESTS cli/Npy.cpp)
tilewright_fuzzer(twm SOURCES Twm.cpp TESTS runtime/Module.cpp runtime/ModuleStorage.cpp)
tilewright_fuzzer(onnx SOURCES Onnx.cpp OnnxMutator.cpp TESTS frontend/onnx/*.cpp)
tilewright_fuzzer(strings SOURCES Strings.cpp
  TESTS support/SizeExpr*.cpp support/Text.cpp target/Target.cpp)
