#include "Errors.h"

namespace tw::python {
namespace {

const char *classNameOf(ErrorKind kind) {
  switch (kind) {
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
    return "DeviceError";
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
  nb::object type = nb::module_::import_("tilewright._errors").attr(classNameOf(error.kind));
  PyErr_SetObject(type.ptr(), message.ptr());
  throw nb::python_error();
}

void raise(Failure &&failure) { raise(Status(std::move(failure)).error()); }

} // namespace tw::python
