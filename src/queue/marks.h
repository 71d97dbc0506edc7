/* marks.h - how long the first of a line has waited, without a time stamp on each that joins it.
 *
 * A mark says that the first N had joined by some time. A few are kept, spread over the waiting
 * part of the line. Each is one word that is true by itself, so any thread may add or read them
 * with no lock and no ordering. Zero is empty. */
#ifndef RQ_QUEUE_MARKS_H
#define RQ_QUEUE_MARKS_H

#include "base/compiler.h"

struct rq_marks {
    _Atomic uint64_t marks[8];
};

/* How many have ever left a line, and how many have ever joined it. */
struct rq_line {
    uint64_t left, joined;
};

void rq_marks_add(struct rq_marks *marks, struct rq_line line, uint64_t now);

/* Return: a time that the first of @line has waited at least. */
uint64_t rq_marks_age(const struct rq_marks *marks, struct rq_line line, uint64_t now);

#endif
