/* Arrays borrowed from Python. After a fault every later loan fails too, so check once. */
#pragma once

#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <stdbool.h>

enum { MAX_LOANS = 32 };

typedef struct {
    Py_buffer views[MAX_LOANS];
    int count;
    bool failed; /* and a Python exception is set */
} Loans;

/* A contiguous array of at least `count` values of this type. */
#define BORROW(loans, array, type, count) ((type *)borrow(loans, array, sizeof(type), count, 0))
#define BORROW_TO_FILL(loans, array, type, count) \
    ((type *)borrow(loans, array, sizeof(type), count, PyBUF_WRITABLE))
#define BORROW_IF_GIVEN(loans, array, type, count) \
    ((array) == Py_None ? NULL : BORROW(loans, array, type, count))

static inline bool require(Loans *loans, bool condition, const char *message) {
    if (!condition && !loans->failed) PyErr_SetString(PyExc_ValueError, message);
    loans->failed |= !condition;
    return !loans->failed;
}

static inline void *borrow(Loans *loans, PyObject *array, size_t size, size_t count, int flags) {
    if (!require(loans, loans->count < MAX_LOANS, "too many arrays")) return NULL;
    Py_buffer *view = &loans->views[loans->count];
    loans->failed = PyObject_GetBuffer(array, view, flags) < 0;
    if (loans->failed) return NULL;
    loans->count++;
    bool fits = (size_t)view->itemsize == size && (size_t)view->len / size >= count;
    return require(loans, fits, "an array is too short, or of the wrong type") ? view->buf : NULL;
}

/* How many values the array borrowed last holds. */
static inline size_t last_length(const Loans *loans) {
    if (loans->failed) return 0;
    const Py_buffer *view = &loans->views[loans->count - 1];
    return (size_t)(view->len / view->itemsize);
}

static inline void start_loans(Loans *loans) {
    loans->count = 0;
    loans->failed = false;
}

static inline void give_back(Loans *loans) {
    while (loans->count) PyBuffer_Release(&loans->views[--loans->count]);
}

/* Both return capsules, under these names. */
#define NETWORK "hashkin.network"
#define CONTENTS "hashkin.contents"
PyObject *make_network(PyObject *module, PyObject *arguments);
PyObject *make_contents(PyObject *module, PyObject *arguments);
