#include "Framework.h"
#include "NumPy.h"
#include "runtime/Dlpack.h"

#include <algorithm>
#include <unordered_map>

namespace tw::python {

// The parts of DLPack 1's ABI that we use. Debian's header is older.
struct DlpackVersion {
  uint32_t major = 1;
  uint32_t minor = 0;
};

struct VersionedTensor {
  DlpackVersion version;
  void *context = nullptr;
  void (*deleter)(VersionedTensor *) = nullptr;
  uint64_t flags = 0;
  DLTensor tensor{.device = {kDLCPU, 0}};
};

/// What a type's __dlpack_c_exchange_api__ points to. The functions return 0, or set an exception.
struct ExchangeApi {
  DlpackVersion version;
  const ExchangeApi *previous;
  void *allocate;
  void *exportOwned;
  int (*import)(VersionedTensor *tensor, void **object);
  int (*exportBorrowed)(void *object, DLTensor *tensor); // may be null
};

namespace {

constexpr const char *kCapsuleName = "dltensor";

/// The types are never released.
std::vector<std::pair<nb::handle, const Framework *>> knownTypes;

ElementType elementTypeOf(DLDataType given, nb::handle object) {
  if (std::optional<ElementType> type = runtime::fromDlpack(given))
    return *type;
  raise(fail(ErrorKind::Type, "arrays of {} are not supported",
             nb::str(nb::object(object.attr("dtype"))).c_str()));
}

runtime::Place placeOf(DLDevice device) {
  if (const std::optional<runtime::Place> place = runtime::Place::of(device))
    return *place;
  raise(fail(ErrorKind::Device, "an array is on a device that is not supported (DLPack type {})",
             static_cast<int>(device.device_type))
            .note("move it to the host or to a CUDA or ROCm device"));
}

Array arrayOf(const DLTensor &tensor, nb::handle object, Arena &arena) {
  size_t rank = tensor.ndim;
  std::span<int64_t> numbers = arena.take<int64_t>(2 * rank);
  int64_t rowMajorStride = 1;
  for (size_t dimension = rank; dimension-- > 0;) {
    numbers[dimension] = tensor.shape[dimension];
    numbers[rank + dimension] = tensor.strides ? tensor.strides[dimension] : rowMajorStride;
    rowMajorStride *= tensor.shape[dimension];
  }
  return {.view = {static_cast<std::byte *>(tensor.data) + tensor.byte_offset,
                   elementTypeOf(tensor.dtype, object), numbers.first(rank), numbers.last(rank)},
          .place = placeOf(tensor.device)};
}

/// A result on its way to another library, which calls the deleter of one of the two forms.
struct Export {
  Export(const ArrayView &view, ResultMemory *memory) : memory(memory) {
    numbers.reserve(2 * view.shape.size() + 1);
    numbers.assign(view.shape.begin(), view.shape.end());
    numbers.insert(numbers.end(), view.strides.begin(), view.strides.end());
    int rank = static_cast<int>(view.shape.size());
    DLTensor tensor{view.data,      {kDLCPU, 0},           rank, runtime::toDlpack(view.type),
                    numbers.data(), numbers.data() + rank, 0};
    plain = {tensor, this,
             [](DLManagedTensor *self) { delete static_cast<Export *>(self->manager_ctx); }};
    versioned = {
        .context = this,
        .deleter = [](VersionedTensor *self) { delete static_cast<Export *>(self->context); },
        .tensor = tensor};
  }
  ~Export() { memory->release(); }

  ResultMemory *memory;
  std::vector<int64_t> numbers;
  DLManagedTensor plain;
  VersionedTensor versioned;
};

/// A consumer renames the capsule when it takes the tensor over.
void deleteUnlessConsumed(PyObject *capsule) {
  if (!PyCapsule_IsValid(capsule, kCapsuleName))
    return;
  auto *tensor = static_cast<DLManagedTensor *>(PyCapsule_GetPointer(capsule, kCapsuleName));
  tensor->deleter(tensor);
}

} // namespace

Framework::Framework(nb::handle pythonHalf)
    : pythonHalf(nb::borrow(pythonHalf)), isMutable(nb::cast<bool>(pythonHalf.attr("is_mutable"))) {
  nb::object capsule = pythonHalf.attr("exchange_api");
  if (!PyCapsule_IsValid(capsule.ptr(), "dlpack_exchange_api"))
    return;
  auto *api =
      static_cast<ExchangeApi *>(PyCapsule_GetPointer(capsule.ptr(), "dlpack_exchange_api"));
  if (api->version.major == DlpackVersion().major && api->exportBorrowed)
    exchange = api;
}

const Framework &Framework::from(nb::handle pythonHalf) {
  static auto &all = *new std::unordered_map<PyObject *, Framework>;
  auto found = all.find(pythonHalf.ptr());
  return (found != all.end() ? found : all.emplace(pythonHalf.ptr(), Framework(pythonHalf)).first)
      ->second;
}

const Framework *Framework::ofKnownType(nb::handle object) {
  for (const auto &[type, framework] : knownTypes)
    if (type.is(object.type()))
      return framework;
  return nullptr;
}

const Framework *Framework::of(nb::handle object) {
  if (const Framework *known = ofKnownType(object))
    return known;
  nb::handle type = object.type();
  // In newer NumPy an integer scalar has __dlpack__ too, but it stays a plain number.
  if (!nb::hasattr(type, "__dlpack__") || isNumPyScalar(object))
    return nullptr;
  const Framework *framework =
      &from(nb::module_::import_("tilewright._frameworks").attr("framework_of")(type));
  knownTypes.emplace_back(type.inc_ref(), framework);
  return framework;
}

/// The usual PyTorch tensor, with no Python code run. `export` sees to all others and their errors.
std::optional<Array> Framework::readDirectly(nb::handle object, Arena &arena) const {
  static PyObject *requiresGrad = PyUnicode_InternFromString("requires_grad");
  DLTensor tensor;
  if (!exchange)
    return std::nullopt;
  if (exchange->exportBorrowed(object.ptr(), &tensor)) {
    PyErr_Clear();
    return std::nullopt;
  }
  Array array = arrayOf(tensor, object, arena);
  // PyTorch negates the imaginary part of a conjugate lazily. Such a view has no unit stride.
  if (std::ranges::count(array.view.strides, 1) == 0 && object.attr("is_neg")().ptr() == Py_True)
    return std::nullopt;
  array.owner = nb::borrow(object);
  if (stealOrThrow(PyObject_GetAttr(object.ptr(), requiresGrad)).ptr() == Py_True)
    pythonHalf.attr("check_gradients")();
  return array;
}

Array Framework::read(nb::handle object, Arena &arena) const {
  std::optional<Array> array = readDirectly(object, arena);
  if (!array) {
    nb::object capsule = pythonHalf.attr("export")(object);
    auto *managed =
        static_cast<DLManagedTensor *>(PyCapsule_GetPointer(capsule.ptr(), kCapsuleName));
    if (!managed)
      throw nb::python_error();
    array = arrayOf(managed->dl_tensor, object, arena);
    array->owner = std::move(capsule);
  }
  array->isWritable = isMutable;
  return std::move(*array);
}

nb::object Framework::wrap(const ArrayView &view, ResultMemory *memory) const {
  auto *exported = new Export(view, memory);
  if (!exchange)
    return pythonHalf.attr("adopt")(
        stealOrThrow(PyCapsule_New(&exported->plain, kCapsuleName, deleteUnlessConsumed)));
  void *object = nullptr;
  if (exchange->import(&exported->versioned, &object))
    throw nb::python_error();
  return nb::steal(static_cast<PyObject *>(object));
}

void Framework::noteWrite(nb::handle object) const { pythonHalf.attr("note_write")(object); }

} // namespace tw::python
