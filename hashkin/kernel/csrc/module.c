/* The functions that Python calls, as _native.pyi describes them. They work without the GIL. */
#include "loans.h"
#include "search.h"

static int to_variant(PyObject *name, void *variant) {
    const char *text = PyUnicode_AsUTF8AndSize(name, NULL);
    if (!text) return 0;
    if ((*(const Variant **)variant = variant_named(text))) return 1;
    PyErr_Format(PyExc_ValueError, "this processor has no variant %R", name);
    return 0;
}

static int to_size(PyObject *number, void *size) {
    return (*(size_t *)size = PyLong_AsSize_t(number)) != (size_t)-1;
}

static PyObject *finish(Loans *loans, Outcome outcome) {
    require(loans, outcome != INCONSISTENT, "the scope holds fewer items than the plan expects");
    give_back(loans);
    if (loans->failed) return NULL;
    return outcome == OUT_OF_MEMORY ? PyErr_NoMemory() : Py_NewRef(Py_None);
}

static PyObject *variants(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(arguments)) {
    PyObject *names = PyList_New(0);
    for (const Variant *const *variant = VARIANTS; names && *variant; variant++) {
        if (!(*variant)->supported()) continue;
        PyObject *name = PyUnicode_FromString((*variant)->name);
        if (!name || PyList_Append(names, name) < 0) Py_CLEAR(names);
        Py_XDECREF(name);
    }
    return names;
}

static PyObject *read_network(PyObject *Py_UNUSED(module), PyObject *arguments) {
    const Variant *variant;
    PyObject *capsule, *vectors, *projections, *chances;
    if (!PyArg_ParseTuple(arguments, "O&OOOO", to_variant, &variant, &capsule, &vectors,
                          &projections, &chances))
        return NULL;
    const Network *network = PyCapsule_GetPointer(capsule, NETWORK);
    if (!network) return NULL;
    Loans loans;
    start_loans(&loans);
    const float *rows = BORROW(&loans, vectors, float, 0);
    size_t count = last_length(&loans) / network->dimensions;
    float *projected =
        BORROW_TO_FILL(&loans, projections, float, count * network->projection.outputs);
    float *classified = BORROW_TO_FILL(&loans, chances, float, count * network->classifier.outputs);
    if (loans.failed) return finish(&loans, ANSWERED);
    PyThreadState *thread = PyEval_SaveThread();
    bool done = read_all(network, variant, rows, count, projected, classified);
    PyEval_RestoreThread(thread);
    return finish(&loans, done ? ANSWERED : OUT_OF_MEMORY);
}

static PyObject *nearest_centres(PyObject *Py_UNUSED(module), PyObject *arguments) {
    const Variant *variant;
    size_t code_bytes, centre_count;
    PyObject *codes, *centres, *nearest;
    if (!PyArg_ParseTuple(arguments, "O&OO&OO&O", to_variant, &variant, &codes, to_size,
                          &code_bytes, &centres, to_size, &centre_count, &nearest))
        return NULL;
    Loans loans;
    start_loans(&loans);
    uint16_t *out = BORROW_TO_FILL(&loans, nearest, uint16_t, 0);
    size_t count = last_length(&loans);
    const uint8_t *rows = BORROW(&loans, codes, uint8_t, count *code_bytes);
    const uint8_t *blocks =
        BORROW(&loans, centres, uint8_t, bytes_of_blocks(centre_count, code_bytes));
    if (loans.failed) return finish(&loans, ANSWERED);
    PyThreadState *thread = PyEval_SaveThread();
    bool done = find_nearest_centres(variant, rows, count, code_bytes, blocks, centre_count, out);
    PyEval_RestoreThread(thread);
    return finish(&loans, done ? ANSWERED : OUT_OF_MEMORY);
}

static void bind_plan(Loans *loans, PyObject *fields, Search *search) {
    const Contents *contents = search->contents;
    Plan *plan = &search->plan;
    int aim = 0;
    loans->failed =
        loans->failed ||
        !PyArg_ParseTuple(fields, "iO&O&O&O&O&O&O&", &aim, to_size, &plan->candidates, to_size,
                          &plan->probes, to_size, &plan->matches, to_size, &plan->radius, to_size,
                          &plan->neighbours, to_size, &plan->rescored, to_size, &plan->results);
    plan->aim = (Aim)aim;
    bool possible = aim >= 0 && aim < AIMS && (aim == BY_VECTORS || contents->network) &&
                    (aim != BY_RANKING || contents->bit_scales) &&
                    (aim != BY_GIVEN_CODE || !plan->rescored) &&
                    (!plan->neighbours || contents->category_weights);
    require(loans, possible, "the model cannot follow this plan");
    bool narrows = MAX(plan->results, plan->rescored) <= plan->candidates &&
                   plan->candidates <= search->scope.total;
    require(loans, narrows, "the plan asks for more items than it finds");
}

static void bind_scope(Loans *loans, PyObject *fields, Search *search) {
    const Contents *contents = search->contents;
    Scope *scope = &search->scope;
    PyObject *bitmap, *sizes, *gathered, *slots, *blocks;
    loans->failed =
        !PyArg_ParseTuple(fields, "OOO&O", &bitmap, &sizes, to_size, &scope->total, &gathered);
    if (loans->failed) return;
    scope->bitmap = BORROW(loans, bitmap, uint64_t,
                           blocks_for(contents->tail.first_slot + contents->tail.count));
    scope->sizes = BORROW(loans, sizes, int64_t, contents->partition_count);
    if (gathered == Py_None) return;
    loans->failed = loans->failed || !PyArg_ParseTuple(gathered, "OO", &slots, &blocks);
    if (loans->failed) return;
    scope->gathered_slots = BORROW(loans, slots, int64_t, 0);
    size_t count = scope->gathered_count = last_length(loans);
    scope->gathered_blocks =
        BORROW(loans, blocks, uint8_t, bytes_of_blocks(count, contents->code_bytes));
}

static void bind_queries(Loans *loans, PyObject *queries, PyObject *excluded, Search *search) {
    if (loans->failed) return;
    bool coded = search->plan.aim == BY_GIVEN_CODE;
    search->queries = borrow(loans, queries, coded ? 1 : sizeof(float), 0, 0);
    search->count =
        last_length(loans) / (coded ? search->contents->code_bytes : search->contents->dimensions);
    search->excluded = BORROW_IF_GIVEN(loans, excluded, int64_t, search->count);
}

static PyObject *search_contents(PyObject *Py_UNUSED(module), PyObject *arguments) {
    Search search = {0};
    PyObject *capsule, *scope, *plan, *queries, *excluded, *keys, *distances, *predicted,
        *confidence;
    if (!PyArg_ParseTuple(arguments, "O&OOOOOOOOO", to_variant, &search.variant, &capsule, &scope,
                          &plan, &queries, &excluded, &keys, &distances, &predicted, &confidence) ||
        !(search.contents = PyCapsule_GetPointer(capsule, CONTENTS)))
        return NULL;
    Loans loans;
    start_loans(&loans);
    bind_scope(&loans, scope, &search);
    bind_plan(&loans, plan, &search);
    bind_queries(&loans, queries, excluded, &search);
    size_t size = search.count * search.plan.results;
    search.keys = BORROW_TO_FILL(&loans, keys, int64_t, size);
    search.distances = BORROW_TO_FILL(&loans, distances, float, size);
    search.predicted = BORROW_TO_FILL(&loans, predicted, int64_t, size);
    search.confidence = BORROW_TO_FILL(&loans, confidence, float, size);
    if (loans.failed) return finish(&loans, ANSWERED);
    PyThreadState *thread = PyEval_SaveThread();
    Outcome outcome = run_search(&search);
    PyEval_RestoreThread(thread);
    return finish(&loans, outcome);
}

static PyMethodDef FUNCTIONS[] = {
    {"variants", variants, METH_NOARGS, NULL},
    {"network", make_network, METH_VARARGS, NULL},
    {"read", read_network, METH_VARARGS, NULL},
    {"nearest_centres", nearest_centres, METH_VARARGS, NULL},
    {"contents", make_contents, METH_VARARGS, NULL},
    {"search", search_contents, METH_VARARGS, NULL},
    {NULL, NULL, 0, NULL},
};

static PyModuleDef MODULE = {PyModuleDef_HEAD_INIT, .m_name = "_native", .m_methods = FUNCTIONS};

PyMODINIT_FUNC PyInit__native(void) { return PyModuleDef_Init(&MODULE); }
