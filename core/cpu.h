/* Vector instructions, chosen at run time. */
#ifndef CORE_CPU_H
#define CORE_CPU_H

/* Put before a function with plain loops: the compiler builds it once per instruction set, and
 * the loader picks. Sanitizers start after the loader has picked, so they get the portable one. */
#if defined(__x86_64__) && !defined(__clang__) && !defined(__SANITIZE_THREAD__) &&                 \
    !defined(__SANITIZE_ADDRESS__)
#define VECTORISED __attribute__((target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default")))
#else
#define VECTORISED
#endif

/* For a body that its callers specialise with constant arguments. */
#define ALWAYS_INLINE inline __attribute__((always_inline))

#endif
