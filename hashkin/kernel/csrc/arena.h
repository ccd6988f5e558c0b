/* Allocations that are freed together. Take all that a job needs, then check `failed` once. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum { CACHE_LINE = 64 };

typedef struct {
    void *latest; /* each allocation begins with the address of the one before */
    bool failed;
} Arena;

/* Room for `count` values, not cleared, on a cache line's boundary. */
#define TAKE(arena, type, count) ((type *)arena_take(arena, sizeof(type) * (count)))

static inline void *arena_take(Arena *arena, size_t bytes) {
    void **link = malloc(sizeof *link + CACHE_LINE + bytes);
    if (!link) {
        arena->failed = true;
        return NULL;
    }
    *link = arena->latest;
    arena->latest = link;
    char *room = (char *)(link + 1);
    return room + -(uintptr_t)room % CACHE_LINE;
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
