/* hostile.h - -Dhostile=true puts this before every file of the library. It surrounds the built-ins
 * behind <stdatomic.h> with pre-emption points, so no racy point has to be marked or can be missed.
 */
#ifndef TESTS_STRESS_HOSTILE_H
#define TESTS_STRESS_HOSTILE_H
#ifndef __ASSEMBLER__

/* The stress program and the stall library have this; other programs go without. */
void rq_preempt(void) __attribute__((weak, visibility("default")));

#define rq_preemption_point() (rq_preempt ? rq_preempt() : (void)0)
#define RQ_AFTER_POINT(operation) (rq_preemption_point(), operation)
#define RQ_STORE_BETWEEN_POINTS(store) (RQ_AFTER_POINT(store), rq_preemption_point())
#define RQ_BETWEEN_POINTS(operation)                        \
    __extension__({                                         \
        __auto_type rq_result_ = RQ_AFTER_POINT(operation); \
        RQ_AFTER_POINT(rq_result_);                         \
    })

#ifdef __clang__
#define __c11_atomic_load(...) RQ_BETWEEN_POINTS(__c11_atomic_load(__VA_ARGS__))
#define __c11_atomic_store(...) RQ_STORE_BETWEEN_POINTS(__c11_atomic_store(__VA_ARGS__))
#define __c11_atomic_exchange(...) RQ_BETWEEN_POINTS(__c11_atomic_exchange(__VA_ARGS__))
#define __c11_atomic_compare_exchange_weak(...) \
    RQ_BETWEEN_POINTS(__c11_atomic_compare_exchange_weak(__VA_ARGS__))
#define __c11_atomic_compare_exchange_strong(...) \
    RQ_BETWEEN_POINTS(__c11_atomic_compare_exchange_strong(__VA_ARGS__))
#define __c11_atomic_fetch_add(...) RQ_BETWEEN_POINTS(__c11_atomic_fetch_add(__VA_ARGS__))
#define __c11_atomic_fetch_sub(...) RQ_BETWEEN_POINTS(__c11_atomic_fetch_sub(__VA_ARGS__))
#define __c11_atomic_fetch_and(...) RQ_BETWEEN_POINTS(__c11_atomic_fetch_and(__VA_ARGS__))
#define __c11_atomic_fetch_or(...) RQ_BETWEEN_POINTS(__c11_atomic_fetch_or(__VA_ARGS__))
#else
#define __atomic_load(...) (__atomic_load(__VA_ARGS__), rq_preemption_point())
#define __atomic_store(...) RQ_STORE_BETWEEN_POINTS(__atomic_store(__VA_ARGS__))
#define __atomic_exchange(...) RQ_STORE_BETWEEN_POINTS(__atomic_exchange(__VA_ARGS__))
#define __atomic_compare_exchange(...) RQ_BETWEEN_POINTS(__atomic_compare_exchange(__VA_ARGS__))
#define __atomic_fetch_add(...) RQ_BETWEEN_POINTS(__atomic_fetch_add(__VA_ARGS__))
#define __atomic_fetch_sub(...) RQ_BETWEEN_POINTS(__atomic_fetch_sub(__VA_ARGS__))
#define __atomic_fetch_and(...) RQ_BETWEEN_POINTS(__atomic_fetch_and(__VA_ARGS__))
#define __atomic_fetch_or(...) RQ_BETWEEN_POINTS(__atomic_fetch_or(__VA_ARGS__))
#endif

#endif
#endif
