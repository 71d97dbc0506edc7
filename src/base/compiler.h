/* compiler.h - what the compiler and the CPU spell in their own ways. */
#ifndef RQ_BASE_COMPILER_H
#define RQ_BASE_COMPILER_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define rq_likely(x) __builtin_expect(!!(x), 1)
#define rq_unlikely(x) __builtin_expect(!!(x), 0)
#define RQ_NOINLINE __attribute__((noinline))
#define RQ_ALWAYS_INLINE inline __attribute__((always_inline))
#define RQ_OWN_LINE _Alignas(64)

/* Lets other files reach a variable directly, not through the global offset table. */
#define RQ_HIDDEN __attribute__((visibility("hidden")))

/* One instruction to reach. dlopen() must find room for all of these, so keep them small. */
#define RQ_THREAD_LOCAL __attribute__((tls_model("initial-exec"))) _Thread_local

#define RQ_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define rq_container_of(pointer, type, member) \
    ((type *)(void *)((char *)(pointer)-offsetof(type, member)))

#define rq_min(a, b) ((a) < (b) ? (a) : (b))
#define rq_max(a, b) ((a) > (b) ? (a) : (b))

/* For hints and counters, which order nothing. Plain atomic_load() and friends are seq_cst. */
#define rq_load_relaxed(object) atomic_load_explicit(object, memory_order_relaxed)
#define rq_store_relaxed(object, value) atomic_store_explicit(object, value, memory_order_relaxed)
#define rq_load_acquire(object) atomic_load_explicit(object, memory_order_acquire)
#define rq_store_release(object, value) atomic_store_explicit(object, value, memory_order_release)

/* Add to a counter that only the caller writes and that others may read. */
#define rq_add_relaxed(object, amount) rq_store_relaxed(object, rq_load_relaxed(object) + (amount))

/* Move an atomic down, or up, to @value unless it is past that already. Both give its old value. */
#define rq_atomic_lower(object, value) RQ_ATOMIC_MOVE(object, value, <)
#define rq_atomic_raise(object, value) RQ_ATOMIC_MOVE(object, value, >)
#define RQ_ATOMIC_MOVE(object, value, beyond)                                               \
    __extension__({                                                                         \
        __auto_type old_ = atomic_load(object);                                             \
        while ((value)beyond old_ && !atomic_compare_exchange_weak(object, &old_, value)) { \
        }                                                                                   \
        old_;                                                                               \
    })

/* For a plain field that is written only under a lock, yet read for statistics without it. */
#define rq_write_once(field, value) __atomic_store_n(field, value, __ATOMIC_RELAXED)
#define rq_add_once(field, amount) rq_write_once(field, *(field) + (amount))
#define rq_read_once(field) __atomic_load_n(field, __ATOMIC_RELAXED)

#ifdef __has_feature
#define RQ_HAS_FEATURE(name) __has_feature(name)
#else
#define RQ_HAS_FEATURE(name) 0
#endif
#if defined(__SANITIZE_ADDRESS__) || RQ_HAS_FEATURE(address_sanitizer)
#define RQ_ASAN 1
#else
#define RQ_ASAN 0
#endif
#if defined(__SANITIZE_THREAD__) || RQ_HAS_FEATURE(thread_sanitizer)
#define RQ_TSAN 1
#else
#define RQ_TSAN 0
#endif

/* A full fence. gcc refuses the standard one under TSan, which does not model fences anyway. */
static inline void rq_fence(void)
{
#if RQ_TSAN
    atomic_int word = 0;
    atomic_exchange(&word, 0);
#else
    atomic_thread_fence(memory_order_seq_cst);
#endif
}

/* For x86-64 at large, compilers turn the builtin into a fetch for reading. */
static inline void rq_prefetch_for_write(const void *address)
{
#ifdef __x86_64__
    __asm__ volatile("prefetchw (%0)" : : "r"(address));
#else
    __builtin_prefetch(address, 1);
#endif
}

static inline void rq_prefetch_range(const void *start, size_t size)
{
    for (size_t offset = 0; offset < size; offset += 64)
        rq_prefetch_for_write((const char *)start + offset);
}

static inline void rq_cpu_relax(void)
{
#ifdef __x86_64__
    __builtin_ia32_pause();
#else
    __asm__ volatile("isb" ::: "memory");
#endif
}

#endif
