/* Stands in for the compiler's header, so that AVX-512 code runs on any processor. */
#define SIMDE_ENABLE_NATIVE_ALIASES
#define SIMDE_NO_NATIVE
#include <simde/x86/avx512.h>

/* SIMDe 0.7.4 gives this alias the wrong number of arguments. */
#undef _mm512_madd_epi16
#define _mm512_madd_epi16 simde_mm512_madd_epi16

#define TARGET
#define __builtin_cpu_supports(feature) 1
