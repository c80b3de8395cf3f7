// The parts of the extension module tilewright._native.
#pragma once

#include <nanobind/nanobind.h>

namespace tw::python {

void bindArrays(nanobind::module_ &module);
void bindGraph(nanobind::module_ &module);
void bindOperators(nanobind::module_ &module);
void bindCompiler(nanobind::module_ &module);
void bindSchedules(nanobind::module_ &module);
void bindProfiler(nanobind::module_ &module);
void bindTuner(nanobind::module_ &module);
void bindRuntime(nanobind::module_ &module);
void bindReference(nanobind::module_ &module);
void bindSimulator(nanobind::module_ &module);
void bindDispatcher(nanobind::module_ &module);

} // namespace tw::python
