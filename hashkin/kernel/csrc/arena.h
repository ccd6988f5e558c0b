/* Allocations that are freed together. Take all that a job needs, then check `failed` once. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

/* AddressSanitizer sees a chunk as one allocation, unless it is told which bytes were taken. */
#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(start, bytes) ((void)0)
#define ASAN_UNPOISON_MEMORY_REGION(start, bytes) ((void)0)
#endif

enum { CACHE_LINE = 64, ARENA_CHUNK = 48 << 10 };

typedef struct {
    void *latest; /* each chunk begins with the address of the one before */
    char *room;
    size_t left;
    bool failed;
} Arena;

/* Room for `count` values, not cleared, on a cache line's boundary. */
#define TAKE(arena, type, count) ((type *)arena_take(arena, sizeof(type) * (count)))

static inline void *arena_take(Arena *arena, size_t wanted) {
    size_t bytes = (wanted / CACHE_LINE + 1) * CACHE_LINE;
    if (bytes > arena->left) {
        size_t size = bytes > ARENA_CHUNK ? bytes : ARENA_CHUNK;
        void **link = malloc(sizeof *link + CACHE_LINE + size);
        if (!link) {
            arena->failed = true;
            return NULL;
        }
        ASAN_POISON_MEMORY_REGION(link + 1, CACHE_LINE + size);
        *link = arena->latest;
        arena->latest = link;
        arena->room = (char *)(link + 1) + -(uintptr_t)(link + 1) % CACHE_LINE;
        arena->left = size;
    }
    ASAN_UNPOISON_MEMORY_REGION(arena->room, wanted);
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
