tilewright_layer(USES CLI11::CLI11)
