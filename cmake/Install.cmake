# The runtime as a library of its own, and what `cmake --install` installs. The Python package has
# its rules in python/.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

# It is never unloaded, because its worker threads last as long as the process.
set(exports ${PROJECT_SOURCE_DIR}/src/runtime/exports.map)
add_library(tilewright_runtime SHARED)
target_link_libraries(tilewright_runtime PRIVATE tw_support tw_target tw_runtime tw_sim tw_profile)
target_link_libraries(tilewright_runtime INTERFACE dlpack::dlpack)
target_include_directories(tilewright_runtime INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_link_options(tilewright_runtime PRIVATE
  LINKER:--version-script=${exports} LINKER:--no-undefined LINKER:-z,nodelete
  LINKER:--icf=all
  $<$<CONFIG:Release>:LINKER:--strip-all>) # Its symbols would be over a quarter of it.
set_target_properties(tilewright_runtime PROPERTIES
  EXPORT_NAME runtime SOVERSION ${PROJECT_VERSION_MAJOR} LINK_DEPENDS ${exports})

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/Tilewright)
set(version_file ${PROJECT_BINARY_DIR}/TilewrightConfigVersion.cmake)
write_basic_package_version_file(${version_file} COMPATIBILITY SameMajorVersion)
install(TARGETS tilewright_runtime EXPORT TilewrightTargets COMPONENT runtime)
install(DIRECTORY include/tilewright TYPE INCLUDE COMPONENT runtime)
install(EXPORT TilewrightTargets NAMESPACE Tilewright:: DESTINATION ${package_folder}
        COMPONENT runtime)
install(FILES cmake/TilewrightConfig.cmake ${version_file} DESTINATION ${package_folder}
        COMPONENT runtime)
install(FILES ${notices} TYPE DOC COMPONENT runtime)

# The command finds the compiler beside itself in a wheel, and in the library folder otherwise.
# A build has the same paths: those that CMake would give it also search the current folder.
set(places $ORIGIN $ORIGIN/../lib $ORIGIN/../${CMAKE_INSTALL_LIBDIR})
set_target_properties(tilewright PROPERTIES INSTALL_RPATH "${places}" BUILD_WITH_INSTALL_RPATH ON)
set_target_properties(tilewright_compiler PROPERTIES INSTALL_RPATH $ORIGIN BUILD_WITH_INSTALL_RPATH ON)
install(TARGETS tilewright tilewright_compiler COMPONENT compiler)
install(FILES ${notices} TYPE DOC COMPONENT compiler)
