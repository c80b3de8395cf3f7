tilewright_layer()
# It is part of the runtime library, whose size counts. These run once for a module or a launch.
file(GLOB reading ptx/*.cpp)
set_source_files_properties(${reading} HostLaunch.cpp SimDriver.cpp PROPERTIES COMPILE_OPTIONS -Os)
