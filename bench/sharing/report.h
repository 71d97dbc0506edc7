/* Prints the most written of the cache lines that many threads use. */
#ifndef BENCH_SHARING_REPORT_H
#define BENCH_SHARING_REPORT_H

#include <stddef.h>

/* Stop counting, and report on @p tasks tasks, which @p workers threads ran. */
void report_sharing(size_t tasks, size_t workers);

#endif
