# A project of its own, which knows Tilewright only as installed. run.sh builds it.
cmake_minimum_required(VERSION 3.25)
project(TilewrightUser LANGUAGES C)

find_package(Tilewright 0.1 REQUIRED)
add_executable(runtime_test RuntimeTest.c)
set_target_properties(runtime_test PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF)
target_link_libraries(runtime_test PRIVATE Tilewright::runtime)
