/* An index's contents from Python's arrays, which stay borrowed for as long as the capsule lives.
 */
#include "loans.h"
#include "contents.h"

typedef struct {
    Contents contents; /* first, so that the capsule's pointer is one to the contents too */
    Loans loans;
    PyObject *network;
} Bound;

static void bind_segment(Bound *bound, PyObject *columns, size_t first_slot, Segment *segment) {
    const Contents *contents = &bound->contents;
    Loans *loans = &bound->loans;
    PyObject *keys, *blocks, *rows, *partitions, *categories, *probabilities, *starts, *labels,
        *sorted, *vectors;
    loans->failed = loans->failed || !PyArg_ParseTuple(columns, "OOOOOOOOOO", &keys, &blocks, &rows,
                                                       &partitions, &categories, &probabilities,
                                                       &starts, &labels, &sorted, &vectors);
    if (loans->failed) return;
    segment->first_slot = first_slot;
    segment->keys = BORROW(loans, keys, int64_t, 0);
    size_t count = segment->count = last_length(loans);
    segment->blocks =
        BORROW(loans, blocks, uint8_t, bytes_of_blocks(count, contents->code_bytes));
    segment->rows = BORROW(loans, rows, uint32_t, count);
    segment->partitions = BORROW(loans, partitions, uint16_t, count);
    segment->categories = BORROW(loans, categories, uint16_t, count * contents->kept);
    segment->probabilities = BORROW(loans, probabilities, uint16_t, count * contents->kept);
    segment->label_starts = BORROW(loans, starts, uint32_t, count + 1);
    if (loans->failed) return;
    segment->label_categories = BORROW(loans, labels, uint16_t, segment->label_starts[count]);
    segment->sorted_slots = BORROW(loans, sorted, uint32_t, segment == &contents->base ? count : 0);
    segment->vectors = BORROW(loans, vectors, float, count ? contents->dimensions : 0);
    segment->vector_count = last_length(loans) / contents->dimensions;
}

static void bind_model(Bound *bound, PyObject *model) {
    Contents *contents = &bound->contents;
    Loans *loans = &bound->loans;
    PyObject *network, *likeness, *weights, *scales, *readings;
    Py_ssize_t categories;
    loans->failed = loans->failed ||
                    !PyArg_ParseTuple(model, "OnOOOOf", &network, &categories, &likeness, &weights,
                                      &scales, &readings, &contents->strength) ||
                    !(contents->network = PyCapsule_GetPointer(network, NETWORK));
    if (loans->failed) return;
    bound->network = Py_NewRef(network);
    size_t bits = contents->bits = contents->network->projection.outputs;
    contents->categories = (size_t)categories;
    require(loans, contents->network->dimensions == contents->dimensions,
            "the model is for other vectors");
    require(loans, (bits + 7) / 8 == contents->code_bytes, "the model is for other codes");
    require(loans, bits <= MAX_DISTANCE, "the model has too many bits");
    contents->likeness = BORROW(loans, likeness, float, bits);
    contents->category_weights = BORROW_IF_GIVEN(loans, weights, float, contents->categories *bits);
    if (scales == Py_None) return;
    require(loans, contents->network->classifier.outputs > contents->categories,
            "a ranking needs the novelty");
    contents->bit_scales = BORROW(loans, scales, float, bits);
    contents->bit_readings = BORROW(loans, readings, float, (contents->categories + 1) * bits);
}

static void bind_partitions(Bound *bound, PyObject *starts, PyObject *centres) {
    Contents *contents = &bound->contents;
    Loans *loans = &bound->loans;
    contents->starts = BORROW(loans, starts, int64_t, 2);
    size_t count = contents->partition_count = last_length(loans) - 1;
    contents->centres =
        BORROW(loans, centres, uint8_t, bytes_of_blocks(count, contents->code_bytes));
}

static void free_bound(Bound *bound) {
    give_back(&bound->loans);
    Py_XDECREF(bound->network);
    free(bound);
}

static void drop_contents(PyObject *capsule) {
    free_bound(PyCapsule_GetPointer(capsule, CONTENTS));
}

PyObject *make_contents(PyObject *Py_UNUSED(module), PyObject *arguments) {
    Py_ssize_t dimensions, code_bytes, kept;
    int cosine;
    PyObject *base, *tail, *starts, *centres, *model;
    if (!PyArg_ParseTuple(arguments, "nnnpOOOOO", &dimensions, &code_bytes, &kept, &cosine, &base,
                          &tail, &starts, &centres, &model))
        return NULL;
    Bound *bound = calloc(1, sizeof *bound);
    if (!bound) return PyErr_NoMemory();
    Contents *contents = &bound->contents;
    *contents = (Contents){.dimensions = (size_t)dimensions,
                           .code_bytes = (size_t)code_bytes,
                           .kept = (size_t)kept,
                           .cosine = cosine};
    require(&bound->loans, dimensions > 0 && code_bytes >= 0 && kept >= 0,
            "a size is out of range");
    bind_segment(bound, base, 0, &contents->base);
    bind_segment(bound, tail, blocks_for(contents->base.count) * BLOCK, &contents->tail);
    bind_partitions(bound, starts, centres);
    if (model != Py_None) bind_model(bound, model);
    PyObject *capsule = bound->loans.failed ? NULL : PyCapsule_New(bound, CONTENTS, drop_contents);
    if (!capsule) free_bound(bound);
    return capsule;
}
