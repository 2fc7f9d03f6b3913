/* The extension module _skstruct_loops, with a function for each entry.
 *
 * A call checks its arguments against the entry's annotations, lays them out as numba's code
 * expects, and runs that code without the GIL. header.py writes the entries to entries.h.
 */
#include <Python.h>
#define NPY_NO_DEPRECATED_API NPY_1_7_API_VERSION
#include <numpy/arrayobject.h>

/* One value among an entry's arguments, or in its result. A tuple's items follow its own slot. */
typedef struct {
    enum { NONE, FLAG, INTEGER, REAL, ARRAY, TUPLE } kind;
    const char *name;
    int count; /* the axes of an array, or the items of a tuple */
    int dtype; /* numpy's number for that of an array */
} Slot;

/* One field of one argument. An array has ARRAY_FIELDS, and two more for each axis. */
typedef union {
    int64_t integer;
    double real;
    void *pointer;
} Word;
enum { ARRAY_FIELDS = 5, MOST_AXES = 3, MOST_WORDS = ARRAY_FIELDS + 2 * MOST_AXES };

/* An entry's machine code. It returns a number above 0 if the loop has raised an exception. */
typedef int Door(Word *result, void **exception, Word *arguments);

/* A call whose arguments are being laid out. */
typedef struct {
    const char *entry;
    const Slot *slot;       /* the next one to read */
    Word *word;             /* the next one to write */
    PyArrayObject **copies; /* contiguous, writable copies of the arrays that are not both */
    int n_copies;
} Call;

static int uses_avx2;

static int refuse(const Call *call, const Slot *slot, PyObject *value) {
    if (slot->kind == ARRAY) {
        PyObject *dtype = (PyObject *)PyArray_DescrFromType(slot->dtype);
        PyErr_Format(PyExc_TypeError, "In skstruct's loop %s, %s must be a %d-d array of %S; got %R",
                     call->entry, slot->name, slot->count, dtype, value);
        Py_DECREF(dtype);
    } else {
        PyErr_Format(PyExc_TypeError, "In skstruct's loop %s, %s must be a tuple of %d items.",
                     call->entry, slot->name, slot->count);
    }
    return -1;
}

static int put_array(Call *call, const Slot *slot, PyObject *value) {
    PyArrayObject *array = (PyArrayObject *)value;
    if (!PyArray_Check(value) || PyArray_NDIM(array) != slot->count)
        return refuse(call, slot, value);
    int dtype = PyArray_TYPE(array);
    if (dtype != slot->dtype && !PyArray_EquivTypenums(dtype, slot->dtype))
        return refuse(call, slot, value);
    if (!PyArray_ISCARRAY(array)) {
        int write_back = PyArray_ISWRITEABLE(array) ? NPY_ARRAY_WRITEBACKIFCOPY : 0;
        int flags = NPY_ARRAY_CARRAY | NPY_ARRAY_ENSURECOPY | NPY_ARRAY_ENSUREARRAY | write_back;
        array = (PyArrayObject *)PyArray_FromArray(array, PyArray_DescrFromType(dtype), flags);
        if (!array)
            return -1;
        call->copies[call->n_copies++] = array;
    }
    int64_t size = 1;
    Word *word = call->word;
    for (int axis = 0; axis < slot->count; axis++) {
        word[ARRAY_FIELDS + axis].integer = PyArray_DIM(array, axis);
        word[ARRAY_FIELDS + slot->count + axis].integer = PyArray_STRIDE(array, axis);
        size *= PyArray_DIM(array, axis);
    }
    word[0].pointer = word[1].pointer = NULL; /* numba's two owners of the memory */
    word[2].integer = size;
    word[3].integer = PyArray_ITEMSIZE(array);
    word[4].pointer = PyArray_DATA(array);
    call->word += ARRAY_FIELDS + 2 * slot->count;
    return 0;
}

/* Lay out a value as the next slot says. Returns -1, with an exception, if it does not fit. */
static int put(Call *call, PyObject *value) {
    const Slot *slot = call->slot++;
    switch (slot->kind) {
    case ARRAY:
        return put_array(call, slot, value);
    case TUPLE:
        if (!PyTuple_Check(value) || PyTuple_Size(value) != slot->count)
            return refuse(call, slot, value);
        for (int item = 0; item < slot->count; item++) {
            if (put(call, PyTuple_GetItem(value, item)) < 0)
                return -1;
        }
        return 0;
    case REAL:
        (call->word++)->real = PyFloat_AsDouble(value);
        break;
    case INTEGER:
        (call->word++)->integer = PyLong_AsLongLong(value);
        break;
    default:
        (call->word++)->integer = PyObject_IsTrue(value);
    }
    return PyErr_Occurred() ? -1 : 0;
}

/* Make a Python object of a result: None, a number, or a flat tuple of integers and reals. */
static PyObject *take(const Slot *slot, const Word *word) {
    if (slot->kind == INTEGER)
        return PyLong_FromLongLong(word->integer);
    if (slot->kind == REAL)
        return PyFloat_FromDouble(word->real);
    if (slot->kind == NONE)
        Py_RETURN_NONE;
    PyObject *tuple = PyTuple_New(slot->count);
    for (int item = 0; tuple && item < slot->count; item++) {
        PyObject *number = take(slot + 1 + item, word + item);
        if (!number || PyTuple_SetItem(tuple, item, number) < 0)
            Py_CLEAR(tuple);
    }
    return tuple;
}

static PyObject *run(Call *call, Door *door, PyObject *arguments, const Slot *gives, Word *result) {
    Word *words = call->word;
    int has_failed = put(call, arguments) < 0;
    if (!has_failed) {
        void *exception;
        Py_BEGIN_ALLOW_THREADS
        has_failed = door(result, &exception, words) > 0;
        Py_END_ALLOW_THREADS
        if (has_failed)
            PyErr_Format(PyExc_RuntimeError, "skstruct's loop %s failed.", call->entry);
    }
    for (int i = 0; i < call->n_copies; i++) {
        if (has_failed)
            PyArray_DiscardWritebackIfCopy(call->copies[i]);
        else
            has_failed = PyArray_ResolveWritebackIfCopy(call->copies[i]) < 0;
        Py_DECREF(call->copies[i]);
    }
    return has_failed ? NULL : take(gives, result);
}

#define LENGTH(slots) (sizeof(slots) / sizeof(Slot))
#define DEFINE_ENTRY(name, plain_door, avx2_door)                                          \
    Door plain_door, avx2_door;                                                            \
    static PyObject *call_##name(PyObject *module, PyObject *arguments) {                  \
        Word words[MOST_WORDS * LENGTH(takes_##name)], result[LENGTH(gives_##name)];       \
        PyArrayObject *copies[LENGTH(takes_##name)];                                       \
        Call call = {#name, takes_##name, words, copies, 0};                               \
        return run(&call, uses_avx2 ? avx2_door : plain_door, arguments, gives_##name, result); \
    }
#define METHOD(name) {#name, call_##name, METH_VARARGS},
#include "entries.h"

/* Use the loops for AVX2 if they are wanted and this CPU can run them. Returns whether it will. */
static PyObject *select_avx2(PyObject *module, PyObject *is_wanted) {
    uses_avx2 = is_wanted == Py_True && __builtin_cpu_supports("avx2") &&
                __builtin_cpu_supports("fma") && __builtin_cpu_supports("bmi") &&
                __builtin_cpu_supports("bmi2");
    return PyBool_FromLong(uses_avx2);
}

PyObject *look_up_tokens(PyObject *module, PyObject *arguments); /* in tokens.c */

static PyMethodDef methods[] = {
    METHODS {"select_avx2", select_avx2, METH_O},
    {"look_up_tokens", look_up_tokens, METH_VARARGS},
    {NULL},
};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "_skstruct_loops", NULL, -1, methods};

PyMODINIT_FUNC PyInit__skstruct_loops(void) {
    import_array();
    PyObject *module = PyModule_Create(&definition);
    if (module && (PyModule_AddStringConstant(module, "digest", DIGEST) < 0 ||
                   PyModule_AddStringConstant(module, "numba_version", NUMBA_VERSION) < 0))
        Py_CLEAR(module);
    return module;
}
