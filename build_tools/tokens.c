/* look_up_tokens of skstruct/_compiled/tagging/tokens.py, which documents it and its types.
 *
 * A function here returns -1 or NULL if it has raised an exception. The lexicon's methods run
 * Python code, which could change a token, so each of its items is held while it is read.
 */
#include <Python.h>

enum { ZERO, ONE, REAL };
enum { PREFIX, CODES, INNER }; /* the fields of a Scope */

typedef struct {
    PyObject *lexicon, *unknown, *real_types;
    PyObject *ends, *codes, *reals; /* bytearrays */
} Reader;

static int read_part(Reader *reader, PyObject *scope, PyObject *part);

static int append(PyObject *array, const void *item, size_t size) {
    Py_ssize_t before = PyByteArray_Size(array);
    if (PyByteArray_Resize(array, before + size) < 0)
        return -1;
    memcpy(PyByteArray_AsString(array) + before, item, size);
    return 0;
}

/* Append the code of a name in a scope, for a value of the kind ZERO, ONE or REAL. */
static int add_name(Reader *reader, PyObject *scope, PyObject *name, int kind) {
    PyObject *found = PyDict_GetItemWithError(PyTuple_GetItem(scope, CODES), name);
    if (!found && PyErr_Occurred())
        return -1;
    if (!found && reader->unknown != Py_None && PyUnicode_CheckExact(name))
        found = reader->unknown;
    found = found ? Py_NewRef(found) : PyObject_CallMethod(reader->lexicon, "add", "OO", scope, name);
    if (!found)
        return -1;
    int32_t code = PyLong_AsLong(found) - ONE + kind;
    Py_DECREF(found);
    return append(reader->codes, &code, sizeof code);
}

/* Return a new reference to the inner scope of a key. */
static PyObject *enter(Reader *reader, PyObject *scope, PyObject *key) {
    PyObject *inner = PyDict_GetItemWithError(PyTuple_GetItem(scope, INNER), key);
    if (inner || PyErr_Occurred())
        return Py_XNewRef(inner);
    return PyObject_CallMethod(reader->lexicon, "enter", "OO", scope, key);
}

static PyObject *as_plain(Reader *reader, PyObject *value) {
    return PyObject_CallMethod(reader->lexicon, "as_plain", "(O)", value);
}

static int is_nested(PyObject *value) {
    return PyDict_CheckExact(value) || PyList_CheckExact(value);
}

/* Add the features of one item of a dict. */
static int read_item(Reader *reader, PyObject *scope, PyObject *key, PyObject *value) {
    if (PyBool_Check(value))
        return add_name(reader, scope, key, value == Py_True ? ONE : ZERO);
    int has_scope = PyUnicode_CheckExact(value) || is_nested(value);
    if (!has_scope && PySet_Contains(reader->real_types, (PyObject *)Py_TYPE(value)) == 1) {
        double real = PyFloat_AsDouble(value);
        if (PyErr_Occurred() || add_name(reader, scope, key, real == 1 ? ONE : REAL) < 0)
            return -1;
        return real == 1 ? 0 : append(reader->reals, &real, sizeof real);
    }
    int status;
    if (has_scope) {
        PyObject *inner = enter(reader, scope, key);
        if (!inner)
            return -1;
        status = is_nested(value) ? read_part(reader, inner, value)
                                  : add_name(reader, inner, value, ONE);
        Py_DECREF(inner);
        return status;
    }
    PyObject *plain = as_plain(reader, value);
    status = plain ? read_item(reader, scope, key, plain) : -1;
    Py_XDECREF(plain);
    return status;
}

static int read_dict(Reader *reader, PyObject *scope, PyObject *dict) {
    if (Py_EnterRecursiveCall(" in a token"))
        return -1;
    PyObject *key, *value;
    Py_ssize_t position = 0;
    int status = 0;
    while (status == 0 && PyDict_Next(dict, &position, &key, &value)) {
        status = read_item(reader, scope, Py_NewRef(key), Py_NewRef(value));
        Py_DECREF(key);
        Py_DECREF(value);
    }
    Py_LeaveRecursiveCall();
    return status;
}

static int read_list(Reader *reader, PyObject *scope, PyObject *list) {
    int status = 0;
    for (Py_ssize_t i = 0; status == 0 && i < PyList_Size(list); i++) {
        PyObject *name = Py_NewRef(PyList_GetItem(list, i));
        status = add_name(reader, scope, name, ONE);
        Py_DECREF(name);
    }
    return status;
}

/* Add the features of a token, or of a dict or a list within it. */
static int read_part(Reader *reader, PyObject *scope, PyObject *part) {
    PyObject *plain = is_nested(part) ? Py_NewRef(part) : as_plain(reader, part);
    if (!plain)
        return -1;
    int status = -1;
    if (PyDict_CheckExact(plain))
        status = read_dict(reader, scope, plain);
    else if (PyList_CheckExact(plain))
        status = read_list(reader, scope, plain);
    else
        PyErr_SetNone(PyExc_TypeError);
    Py_DECREF(plain);
    return status;
}

PyObject *look_up_tokens(PyObject *module, PyObject *arguments) {
    Reader reader;
    PyObject *tokens;
    if (!PyArg_ParseTuple(arguments, "OO!(YYY)", &reader.lexicon, &PyList_Type, &tokens,
                          &reader.ends, &reader.codes, &reader.reals))
        return NULL;
    PyObject *root = PyObject_GetAttrString(reader.lexicon, "root");
    reader.unknown = root ? PyObject_GetAttrString(reader.lexicon, "unknown") : NULL;
    reader.real_types = reader.unknown ? PyObject_GetAttrString(reader.lexicon, "real_types") : NULL;
    int status = reader.real_types ? 0 : -1;
    for (Py_ssize_t i = 0; status == 0 && i < PyList_Size(tokens); i++) {
        status = read_part(&reader, root, PyList_GetItem(tokens, i));
        int64_t end = PyByteArray_Size(reader.codes) / sizeof(int32_t);
        if (status == 0)
            status = append(reader.ends, &end, sizeof end);
    }
    Py_XDECREF(root);
    Py_XDECREF(reader.unknown);
    Py_XDECREF(reader.real_types);
    return status == 0 ? Py_NewRef(Py_None) : NULL;
}
