#include "Errors.h"

#include <unistd.h>

namespace tw::python {
namespace {

const char *classNameOf(const Error &error) {
  switch (error.kind) {
  case ErrorKind::Index:
    return "IndexingError";
  case ErrorKind::Input:
    return "InputError";
  case ErrorKind::Shape:
    return "ShapeError";
  case ErrorKind::Type:
    return "DTypeError";
  case ErrorKind::Unsupported:
    return "UnsupportedError";
  case ErrorKind::Schedule:
    return "ScheduleError";
  case ErrorKind::Device:
    return isOutOfMemory(error) ? "OutOfMemoryError" : "DeviceError";
  case ErrorKind::Simulation:
    return "SimulationError";
  case ErrorKind::Internal:
    break;
  }
  return "InternalError";
}

} // namespace

void raise(const Error &error) {
  // A message may quote bytes of a damaged file.
  std::string text = error.str();
  nb::object message = stealOrThrow(PyUnicode_DecodeUTF8(text.data(), text.size(), "replace"));
  nb::object type = nb::module_::import_("tilewright._errors").attr(classNameOf(error));
  PyErr_SetObject(type.ptr(), message.ptr());
  throw nb::python_error();
}

void raise(Failure &&failure) { raise(Status(std::move(failure)).error()); }

void setOutOfMemory() {
  try {
    raise(fail(ErrorKind::Device, "{}", kOutOfMemory));
  } catch (nb::python_error &error) {
    error.restore();
  } catch (const std::bad_alloc &) {
    PyErr_NoMemory();
  }
}

WithoutGil::~WithoutGil() {
  try {
    PyEval_RestoreThread(state);
  } catch (...) {
    // At its exit, Python ends a daemon thread by unwinding it, which from here would abort.
    while (true)
      pause();
  }
}

} // namespace tw::python
