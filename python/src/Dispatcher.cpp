// The base class of jitted functions and of modules. A call that has been seen before runs no
// Python code: its key finds a plan. For any other, the subclass's `_plan` makes one.
#include "Bindings.h"
#include "Plan.h"

#include <algorithm>
#include <memory>
#include <unordered_map>

namespace tw::python {
namespace {

/// A symbolic function has a plan for each size that it meets. They are cheap to make again.
constexpr size_t kMostPlans = 4096;

/// Adds the function's own keyword arguments to `call`, and returns ours.
CallKeywords addKeywords(nb::handle keywords, Call &call) {
  CallKeywords ours;
  for (auto [name, value] : nb::borrow<nb::dict>(keywords)) {
    nb::handle given = value.is_none() ? nb::handle() : value;
    if (PyUnicode_CompareWithASCIIString(name.ptr(), "out") == 0) {
      ours.out = given;
    } else if (PyUnicode_CompareWithASCIIString(name.ptr(), "stream") == 0) {
      ours.stream = given;
    } else {
      call.addStatic(name);
      call.add(value);
    }
  }
  return ours;
}

class Dispatcher {
public:
  nb::object call(nb::handle self, nb::handle arguments, nb::handle keywords) {
    Call call;
    for (nb::handle argument : nb::borrow<nb::tuple>(arguments))
      call.add(argument);
    call.key.push_back(~static_cast<int64_t>(PyTuple_Size(arguments.ptr())));
    CallKeywords ours = keywords ? addKeywords(keywords, call) : CallKeywords();

    // The entry is shared, since another thread may drop it whenever Python code runs.
    std::shared_ptr<const Entry> entry = find(call);
    if (!entry || !entry->plan.prepare(call)) {
      nb::dict named = keywords ? nb::borrow<nb::dict>(keywords) : nb::dict();
      nb::object description = self.attr("_plan")(arguments, named);
      if (description.is_none())
        return self.attr("_inline")(arguments, named);
      entry = insert(std::move(description), call);
    }
    return entry->plan.run(call, ours);
  }

  int traverse(visitproc visit, void *arg) const {
    for (const auto &[hash, entry] : entries) {
      Py_VISIT(entry->plan.description.ptr());
      for (const nb::object &value : entry->statics)
        Py_VISIT(value.ptr());
    }
    return 0;
  }

  /// Releasing a plan can run Python code, which must find the table whole.
  void clear() { Entries dropped = std::exchange(entries, {}); }

private:
  struct Entry {
    std::vector<int64_t> key;
    std::vector<nb::object> statics;
    Plan plan;
  };
  /// By the key's hash. Of two keys with one hash, the later replaces the earlier.
  using Entries = std::unordered_map<uint64_t, std::shared_ptr<const Entry>>;

  std::shared_ptr<const Entry> find(const Call &call) const {
    auto found = entries.find(call.hash());
    if (found == entries.end() || !std::ranges::equal(found->second->key, call.key))
      return nullptr;
    std::shared_ptr<const Entry> entry = found->second;
    auto isEqual = [](nb::handle a, nb::handle b) { return a.is(b) || a.equal(b); };
    return std::ranges::equal(entry->statics, call.statics, isEqual) ? entry : nullptr;
  }

  std::shared_ptr<const Entry> insert(nb::object description, Call &call) {
    uint64_t hash = call.hash();
    std::shared_ptr<const Entry> entry(new Entry{{call.key.begin(), call.key.end()},
                                                 {call.statics.begin(), call.statics.end()},
                                                 Plan(std::move(description), call)});
    if (entries.size() >= kMostPlans)
      clear();
    std::shared_ptr<const Entry> replaced = std::exchange(entries[hash], entry);
    return entry;
  }

  Entries entries;
};

PyObject *callSlot(PyObject *self, PyObject *arguments, PyObject *keywords) {
  try {
    return nb::inst_ptr<Dispatcher>(self)->call(self, arguments, keywords).release().ptr();
  } catch (nb::python_error &error) {
    error.restore();
  } catch (const std::bad_alloc &) {
    setOutOfMemory();
  } catch (const std::exception &error) {
    PyErr_SetString(PyExc_RuntimeError, error.what());
  }
  return nullptr;
}

int traverseSlot(PyObject *self, visitproc visit, void *arg) {
  Py_VISIT(Py_TYPE(self));
  return nb::inst_ready(self) ? nb::inst_ptr<Dispatcher>(self)->traverse(visit, arg) : 0;
}

int clearSlot(PyObject *self) {
  if (nb::inst_ready(self))
    nb::inst_ptr<Dispatcher>(self)->clear();
  return 0;
}

} // namespace

void bindDispatcher(nb::module_ &module) {
  static PyType_Slot slots[] = {{Py_tp_call, reinterpret_cast<void *>(callSlot)},
                                {Py_tp_traverse, reinterpret_cast<void *>(traverseSlot)},
                                {Py_tp_clear, reinterpret_cast<void *>(clearSlot)},
                                {0, nullptr}};
  nb::class_<Dispatcher>(module, "Dispatcher", nb::type_slots(slots))
      .def(nb::init<>())
      .def("_forget_plans", &Dispatcher::clear);
  module.def("guards_hold", [](nb::handle guards) { return Guards(guards).hold(); });
}

} // namespace tw::python
