/* Where the bytes of codes lie. See hashkin/index/blocks.py. */
#pragma once

#include <stddef.h>

enum {
    BLOCK = 64, /* codes a block, whose rows each hold one byte of all of them */
    SLICE = 4,  /* rows of a block that lie together */
    SHELF = 64, /* blocks whose first slices lie together, then their second, and so on */
};

static inline size_t blocks_for(size_t count) { return (count + BLOCK - 1) / BLOCK; }

static inline size_t padded_bytes(size_t code_bytes) {
    return (code_bytes + SLICE - 1) / SLICE * SLICE;
}

static inline size_t bytes_of_blocks(size_t count, size_t code_bytes) {
    return (blocks_for(count) + SHELF - 1) / SHELF * SHELF * BLOCK * padded_bytes(code_bytes);
}

static inline size_t block_offset(size_t block, size_t code_bytes) {
    return (block / SHELF * SHELF * padded_bytes(code_bytes) + block % SHELF * SLICE) * BLOCK;
}

/* From a block's offset to the row of one byte. */
static inline size_t row_offset(size_t byte) {
    return (byte / SLICE * SLICE * SHELF + byte % SLICE) * BLOCK;
}
