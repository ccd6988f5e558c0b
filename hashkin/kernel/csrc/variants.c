#include <string.h>

#include "variant.h"

extern const Variant AVX512, AVX2, NEON, PORTABLE;

const Variant *const VARIANTS[] = {
#if defined(__x86_64__)
    &AVX512,
    &AVX2,
#elif defined(__aarch64__)
    &NEON,
#endif
    &PORTABLE,
    NULL,
};

const Variant *variant_named(const char *name) {
    for (const Variant *const *variant = VARIANTS; *variant; variant++)
        if (!strcmp((*variant)->name, name)) return (*variant)->supported() ? *variant : NULL;
    return NULL;
}
