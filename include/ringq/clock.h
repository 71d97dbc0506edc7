/* Time. All times are nanoseconds on CLOCK_MONOTONIC, and sums saturate at RQ_FOREVER. */
#ifndef RINGQ_CLOCK_H
#define RINGQ_CLOCK_H

#include <ringq/types.h>

/** A deadline that never comes, or a limit that is never reached. */
#define RQ_FOREVER UINT64_MAX

/**
 * Durations, from an integer or a floating-point number: RQ_SEC(0.5) is RQ_MS(500). They round to
 * the nearest nanosecond, and saturate at RQ_FOREVER. Since 0 often means "no limit", only 0 gives
 * 0: a number that is negative, NaN or too small to count gives 1, the shortest time.
 * They are constant expressions, and evaluate @p n more than once.
 */
#define RQ_US(n) RQ_SCALED(n, UINT64_C(1000))
#define RQ_MS(n) RQ_SCALED(n, UINT64_C(1000000))
#define RQ_SEC(n) RQ_SCALED(n, UINT64_C(1000000000))
/* No step has a floating constant, so an integer stays exact, and an integer constant in C. The
 * limits are tested by division, since a comparison draws warnings for narrow types. */
/* clang-format off */
#define RQ_SCALED(n, unit)                                                               \
    (!((n) > 0) ? (uint64_t)((n) != 0)                                                   \
     : (n) / (INT64_C(1) << 62) >= 1 ||                                                  \
       (uint64_t)(n) / ((RQ_FOREVER - RQ_SCALED_FRACTION(n, unit)) / (unit) + 1) != 0    \
         ? RQ_FOREVER                                                                    \
     : (n) < 1 && RQ_SCALED_FRACTION(n, unit) == 0 ? UINT64_C(1)                         \
     : (uint64_t)(n) * (unit) + RQ_SCALED_FRACTION(n, unit))
#define RQ_SCALED_FRACTION(n, unit)                                                      \
    (((uint64_t)(((n) - (__typeof__(+(n)))(uint64_t)(n)) * (__typeof__(+(n)))(2 * (unit))) + 1) / 2)
/* clang-format on */

/** The time now. */
RQ_API uint64_t rq_now(void);

/** The deadline that lies @p duration_ns from now. */
RQ_API uint64_t rq_after(uint64_t duration_ns);

#endif
