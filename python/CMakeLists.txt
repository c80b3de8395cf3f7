# The Python package. It can be imported from build/python, and pip installs it.
if(NOT Python_EXECUTABLE) # the one that scripts/setup.sh prepares
  find_program(Python_EXECUTABLE python PATHS $ENV{XDG_CACHE_HOME} $ENV{HOME}/.cache
               PATH_SUFFIXES tilewright-dev/venv/bin NO_DEFAULT_PATH REQUIRED)
endif()
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module NumPy
             OPTIONAL_COMPONENTS Development.SABIModule)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS src/*.cpp)
nanobind_add_module(tilewright_python STABLE_ABI NOMINSIZE NB_SUPPRESS_WARNINGS
                    NB_DOMAIN tilewright ${sources})
target_link_libraries(tilewright_python PRIVATE tilewright_compiler Python::NumPy)
add_dependencies(tilewright_python tilewright) # which the tuner starts as its workers
target_compile_definitions(tilewright_python PRIVATE TILEWRIGHT_VERSION="${PROJECT_VERSION}")
set(package ${CMAKE_CURRENT_BINARY_DIR}/tilewright)
set_target_properties(tilewright_python PROPERTIES
  OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY ${package}
  INSTALL_RPATH $ORIGIN BUILD_WITH_INSTALL_RPATH ON)

file(GLOB_RECURSE modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/tilewright
     tilewright/*.py tilewright/*.pyi tilewright/py.typed)
foreach(module IN LISTS modules)
  cmake_path(GET module PARENT_PATH folder)
  file(MAKE_DIRECTORY ${package}/${folder})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/tilewright/${module} ${package}/${module} SYMBOLIC)
endforeach()

if(SKBUILD)
  include(distribution/Wheel.cmake)
else()
  set_target_properties(tilewright_python PROPERTIES INSTALL_RPATH $ORIGIN/../../lib)

  # With this, PyTorch finds the back end by its name in build/python too.
  set(metadata ${CMAKE_CURRENT_BINARY_DIR}/tilewright_checkout-0.dist-info)
  file(STRINGS ${PROJECT_SOURCE_DIR}/pyproject.toml entry_point REGEX "torch_backend:")
  string(REPLACE "\"" "" entry_point "${entry_point}")
  file(WRITE ${metadata}/entry_points.txt "[torch_dynamo_backends]\n${entry_point}\n")
  file(WRITE ${metadata}/METADATA "Metadata-Version: 2.1\nName: tilewright-checkout\nVersion: 0\n")
endif()
