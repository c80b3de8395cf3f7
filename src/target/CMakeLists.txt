tilewright_layer()
