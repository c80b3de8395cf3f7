# The packaged MLIR, LLVM and lld: their headers, a precompiled header and their static archives.
set(TILEWRIGHT_LLVM_ROOT /usr/lib/llvm-22 CACHE PATH "Where MLIR, LLVM and lld 22 are installed")
find_program(LLVM_CONFIG llvm-config PATHS ${TILEWRIGHT_LLVM_ROOT}/bin NO_DEFAULT_PATH REQUIRED)
find_program(MLIR_TBLGEN mlir-tblgen PATHS ${TILEWRIGHT_LLVM_ROOT}/bin NO_DEFAULT_PATH REQUIRED)
execute_process(COMMAND ${LLVM_CONFIG} --version OUTPUT_VARIABLE llvm_version
                OUTPUT_STRIP_TRAILING_WHITESPACE)

# The packages' own CMake targets pull in the shared libLLVM, which starts four times slower and
# clashes with the LLVM inside PyTorch and Triton. lld takes only the archive members it needs.
file(GLOB archives ${TILEWRIGHT_LLVM_ROOT}/lib/libMLIR*.a
     ${TILEWRIGHT_LLVM_ROOT}/lib/libLLVM*.a ${TILEWRIGHT_LLVM_ROOT}/lib/liblld*.a)
add_library(mlir_archives INTERFACE)

# For its link-time optimization, which we never run, lld would bring in all of LLVM's targets.
execute_process(COMMAND ${LLVM_CONFIG} --targets-built OUTPUT_VARIABLE unused_targets)
separate_arguments(unused_targets NATIVE_COMMAND ${unused_targets})
list(REMOVE_ITEM unused_targets X86 AArch64 NVPTX AMDGPU SPIRV)
foreach(target IN LISTS unused_targets)
  list(FILTER archives EXCLUDE REGEX "/libLLVM${target}(CodeGen|AsmParser|Desc|Info)\\.a$")
  foreach(part Target TargetInfo TargetMC AsmPrinter AsmParser)
    target_link_options(mlir_archives INTERFACE
                        LINKER:--defsym=LLVMInitialize${target}${part}=twSkipLlvmTarget)
  endforeach()
endforeach()
target_link_libraries(mlir_archives INTERFACE ${archives} libz.a libzstd.a)

# Compile time in these layers is spent in MLIR's own code, so ours is built for a quick build.
add_library(mlir_headers INTERFACE)
target_include_directories(mlir_headers SYSTEM INTERFACE ${TILEWRIGHT_LLVM_ROOT}/include)
target_compile_options(mlir_headers INTERFACE -O1 -Wno-deprecated-declarations)

set(pch ${PROJECT_SOURCE_DIR}/cmake/Precompiled.h)
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/empty.cpp CONTENT "")
add_library(mlir_pch OBJECT ${PROJECT_BINARY_DIR}/empty.cpp)
target_link_libraries(mlir_pch PRIVATE mlir_headers fmt::fmt-header-only)
target_precompile_headers(mlir_pch PRIVATE ${pch})
add_compile_options("SHELL:-Xclang -fno-pch-timestamp")
target_compile_options(mlir_pch PRIVATE "SHELL:-Xclang -fno-pch-timestamp")

# ccache hashes this file in place of the precompiled header, which differs between checkouts.
file(SHA256 ${pch} pch_hash)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${pch})
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/CMakeFiles/mlir_pch.dir/cmake_pch.hxx.pch.sum
     CONTENT "${pch_hash} ${llvm_version}\n")

# Generates NAME{Dialect,Ops,Enums,Attrs,Types}.{h,cpp}.inc from NAME.td in the current folder.
function(tilewright_dialect layer name)
  set(td ${CMAKE_CURRENT_SOURCE_DIR}/${name}.td)
  get_filename_component(dialect ${name} NAME)
  string(TOLOWER ${dialect} dialect)
  set(parts Dialect Ops Enums Attrs Types)
  set(generators dialect op enum attrdef typedef)
  set(suffixes h cpp)
  set(halves decls defs)
  foreach(part generator IN ZIP_LISTS parts generators)
    foreach(suffix half IN ZIP_LISTS suffixes halves)
      set(output ${CMAKE_CURRENT_BINARY_DIR}/${name}${part}.${suffix}.inc)
      add_custom_command(
        OUTPUT ${output}
        COMMAND ${MLIR_TBLGEN} -gen-${generator}-${half} -dialect=${dialect}
                -attrdefs-dialect=${dialect} -typedefs-dialect=${dialect} --write-if-changed
                -I${TILEWRIGHT_LLVM_ROOT}/include -I${PROJECT_SOURCE_DIR}/src ${td} -o ${output}
                -d ${output}.d
        DEPENDS ${td}
        DEPFILE ${output}.d)
      list(APPEND outputs ${output})
    endforeach()
  endforeach()
  add_custom_target(tw_${dialect}_ods DEPENDS ${outputs})
  add_dependencies(tw_${layer} tw_${dialect}_ods)
endfunction()
