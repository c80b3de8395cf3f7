// ONNX, from a model's bytes to a graph. OnnxMutator.cpp makes the models.
#include "Fuzzer.h"
#include "frontend/Load.h"

void tw::fuzz(std::string_view input) {
  isAccepted(frontend::loadPrograms({"input.onnx", std::string(input), frontend::Language::Onnx}));
}
