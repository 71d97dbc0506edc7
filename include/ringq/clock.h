/* Time. All times are nanoseconds on CLOCK_MONOTONIC, and sums saturate at RQ_FOREVER. */
#ifndef RINGQ_CLOCK_H
#define RINGQ_CLOCK_H

#include <ringq/types.h>

/** A deadline that never comes, or a limit that is never reached. */
#define RQ_FOREVER UINT64_MAX

/** Durations, from a whole number. They are constant expressions, and evaluate @p n more than once.
 */
#define RQ_US(n) RQ_SCALED(n, UINT64_C(1000))
#define RQ_MS(n) RQ_SCALED(n, UINT64_C(1000000))
#define RQ_SEC(n) RQ_SCALED(n, UINT64_C(1000000000))
#define RQ_SCALED(n, unit) \
    ((uint64_t)(n) * (unit) / (unit) != (uint64_t)(n) ? RQ_FOREVER : (uint64_t)(n) * (unit))

/** The time now. */
RQ_API uint64_t rq_now(void);

/** The deadline that lies @p duration_ns from now. */
RQ_API uint64_t rq_after(uint64_t duration_ns);

#endif
