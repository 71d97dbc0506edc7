/* assert.h - checks invariants in the builds that look for bugs: hostile ones, and those with a
 * sanitizer. Elsewhere the condition is compiled but not evaluated. */
#ifndef RQ_BASE_ASSERT_H
#define RQ_BASE_ASSERT_H

#include "base/compiler.h"

#include <assert.h>

#if defined(RQ_HOSTILE) || RQ_ASAN || RQ_TSAN
#define RQ_ASSERTS 1
#define rq_assert(condition) assert(condition)
#else
#define RQ_ASSERTS 0
#define rq_assert(condition) ((void)sizeof(!(condition)))
#endif

#endif
