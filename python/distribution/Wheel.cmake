# What goes into a wheel. `pip install` and `make wheel` both come through here.
install(DIRECTORY tilewright DESTINATION . COMPONENT python PATTERN __pycache__ EXCLUDE)
install(TARGETS tilewright_python tilewright_compiler tilewright DESTINATION tilewright COMPONENT python)
install(FILES tilewright_command.py DESTINATION . COMPONENT python)

file(GLOB licence ${nanobind_ROOT}/../../nanobind-*.dist-info/licenses/LICENSE)
tilewright_notice_from(nanobind "${licence}")
file(READ ${NB_DIR}/ext/robin_map/include/tsl/robin_map.h header)
string(REGEX MATCH "^[^#]*" licence "${header}")
tilewright_notice("robin-map, which is part of nanobind" "${licence}")
install(FILES ${notices} DESTINATION ${SKBUILD_METADATA_DIR}/licenses COMPONENT python)

install(CODE "
  execute_process(
    COMMAND [[${Python_EXECUTABLE}]] [[${CMAKE_CURRENT_LIST_DIR}/isolate_protobuf.py]]
            tilewright [[${PROTOBUF_LITE}]] [[${CMAKE_NM}]]
    WORKING_DIRECTORY \${CMAKE_INSTALL_PREFIX} COMMAND_ERROR_IS_FATAL ANY)
  execute_process(
    COMMAND [[${Python_EXECUTABLE}]] -B [[${CMAKE_CURRENT_LIST_DIR}/write_stub.py]] .
    WORKING_DIRECTORY \${CMAKE_INSTALL_PREFIX} COMMAND_ERROR_IS_FATAL ANY)"
  COMPONENT python)
