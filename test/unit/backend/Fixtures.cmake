set_source_files_properties(backend/VerifierTest.cpp PROPERTIES
  COMPILE_DEFINITIONS TW_DIALECTS="${TILEWRIGHT_LLVM_ROOT}/include/mlir/Dialect/LLVMIR")
