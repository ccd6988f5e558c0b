/* Allocations that are freed together. Take all that a job needs, then check `failed` once. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum { CACHE_LINE = 64, ARENA_CHUNK = 48 << 10 };

typedef struct {
    void *latest; /* each chunk begins with the address of the one before */
    char *room;
    size_t left;
    bool failed;
} Arena;

/* Room for `count` values, not cleared, on a cache line's boundary. */
#define TAKE(arena, type, count) ((type *)arena_take(arena, sizeof(type) * (count)))

static inline void *arena_take(Arena *arena, size_t bytes) {
    bytes = (bytes / CACHE_LINE + 1) * CACHE_LINE;
    if (bytes > arena->left) {
        size_t size = bytes > ARENA_CHUNK ? bytes : ARENA_CHUNK;
        void **link = malloc(sizeof *link + CACHE_LINE + size);
        if (!link) {
            arena->failed = true;
            return NULL;
        }
        *link = arena->latest;
        arena->latest = link;
        arena->room = (char *)(link + 1) + -(uintptr_t)(link + 1) % CACHE_LINE;
        arena->left = size;
    }
    arena->left -= bytes;
    arena->room += bytes;
    return arena->room - bytes;
}

static inline void *arena_zeros(Arena *arena, size_t bytes) {
    void *room = arena_take(arena, bytes);
    return room ? memset(room, 0, bytes) : NULL;
}

static inline void arena_free(Arena *arena) {
    while (arena->latest) {
        void **link = arena->latest;
        arena->latest = *link;
        free(link);
    }
}
