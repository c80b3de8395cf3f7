#pragma once

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/Interfaces/FunctionInterfaces.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

#include "frontend/toy/ToyDialect.h.inc"
#define GET_TYPEDEF_CLASSES
#include "frontend/toy/ToyTypes.h.inc"
#define GET_OP_CLASSES
#include "frontend/toy/ToyOps.h.inc"
