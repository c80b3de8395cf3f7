# A program of your own, which knows Tilewright only as installed. docs/deployment.md builds it.
cmake_minimum_required(VERSION 3.16)
project(Dense LANGUAGES C)

find_package(Tilewright 0.1 REQUIRED)
add_executable(dense dense.c)
target_link_libraries(dense PRIVATE Tilewright::runtime)
