#include "frontend/onnx/Tables.h"

#include <map>

namespace tw::frontend::onnx {
namespace {

constexpr std::array kTables{
    activationOperators, arithmeticOperators,   attentionOperators,   controlOperators,
    indexingOperators,   layerOperators,        loopOperators,        movementOperators,
    productOperators,    quantizationOperators, rearrangingOperators, recurrentOperators,
    reductionOperators,  resizeOperators,       samplingOperators,    shapeOperators,
    signalOperators,     statisticsOperators,   windowOperators,
};

const std::map<std::string_view, Operator> &operatorsByName() {
  static const auto all = [] {
    std::map<std::string_view, Operator> rows;
    for (const auto table : kTables)
      for (const Operator &row : table())
        rows.emplace(row.name, row);
    return rows;
  }();
  return all;
}

} // namespace

const Operator *findOperator(std::string_view name) {
  const auto found = operatorsByName().find(name);
  return found != operatorsByName().end() ? &found->second : nullptr;
}

} // namespace tw::frontend::onnx
