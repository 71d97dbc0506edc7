/* float_modes.h - the rounding mode and the other floating-point controls, as one word.
 * It is read at every suspension, and fegetenv() would save the whole x87 environment. */
#ifndef RQ_OS_FLOAT_MODES_H
#define RQ_OS_FLOAT_MODES_H

#include <stdint.h>

#ifdef __x86_64__

static inline uint64_t rq_float_modes(void)
{
    const uint32_t exception_flags = 0x3f;
    uint32_t sse;
    uint16_t x87;
    __asm__ volatile("stmxcsr %0; fnstcw %1" : "=m"(sse), "=m"(x87));
    return (uint64_t)x87 << 32 | (sse & ~exception_flags);
}

static inline void rq_set_float_modes(uint64_t modes)
{
    uint32_t sse = (uint32_t)modes;
    uint16_t x87 = (uint16_t)(modes >> 32);
    __asm__ volatile("ldmxcsr %0; fldcw %1" : : "m"(sse), "m"(x87));
}

#else

static inline uint64_t rq_float_modes(void)
{
    uint64_t modes;
    __asm__ volatile("mrs %0, fpcr" : "=r"(modes));
    return modes;
}

static inline void rq_set_float_modes(uint64_t modes)
{
    __asm__ volatile("msr fpcr, %0" : : "r"(modes));
}

#endif

#endif
