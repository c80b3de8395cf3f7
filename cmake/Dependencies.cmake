# The libraries besides LLVM. scripts/setup.sh installs them.
find_package(Threads REQUIRED)
find_package(tl-expected REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(CLI11 REQUIRED)
find_package(dlpack REQUIRED)
find_program(FLATC flatc REQUIRED)
# The archive, so that a wheel needs no SQLite on its machine.
find_library(SQLITE_ARCHIVE libsqlite3.a REQUIRED)

# Debian's archive of protobuf is not position-independent, so a wheel brings the shared library.
find_library(PROTOBUF_LITE protobuf-lite REQUIRED)
find_program(PROTOC protoc REQUIRED)
find_path(ONNX_SCHEMA_DIR onnx.proto PATH_SUFFIXES onnx REQUIRED)
