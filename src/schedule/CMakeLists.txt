tilewright_layer(USES nlohmann_json::nlohmann_json)
