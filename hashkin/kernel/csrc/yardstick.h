/* From a query's code and weights to the tables by which the scan measures. */
#pragma once

#include "arena.h"
#include "variant.h"

Yardstick new_yardstick(Arena *, size_t code_bytes);

/* The bits, in numpy.packbits order, of projections. Zero gives a set bit. */
void pack_signs(const float *projections, size_t bits, uint8_t *code);

/* Plain Hamming distance. */
void weigh_alike(Yardstick *, const uint8_t *code, size_t code_bytes);

/* Rounds each weight's size to a whole number of steps, and returns what a step is worth.
   `levels` is scratch, with room for whole bytes' bits. */
float weigh_by(Yardstick *, const uint8_t *code, const float *weights, size_t bits,
               uint8_t *levels);
