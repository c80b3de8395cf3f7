# For find_package(Tilewright). It gives Tilewright::runtime.
include(CMakeFindDependencyMacro)
find_dependency(dlpack)
include(${CMAKE_CURRENT_LIST_DIR}/TilewrightTargets.cmake)
