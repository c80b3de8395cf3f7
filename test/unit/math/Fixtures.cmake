# These tests compare millions of results.
target_compile_options(math_test PRIVATE -O2)
