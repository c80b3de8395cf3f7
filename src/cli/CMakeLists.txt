tilewright_layer(USES CLI11::CLI11 nlohmann_json::nlohmann_json)
target_compile_definitions(tw_cli PRIVATE TILEWRIGHT_VERSION="${PROJECT_VERSION}")
# These two spend their build time in CLI11 and in the JSON library, and hardly any run time.
set_source_files_properties(CommandLine.cpp TargetsCommand.cpp PROPERTIES COMPILE_OPTIONS -O0)
