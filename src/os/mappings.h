/* mappings.h - which addresses were mapped at one moment, such as that of a fork. */
#ifndef RQ_OS_MAPPINGS_H
#define RQ_OS_MAPPINGS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct rq_mappings {
    struct rq_mapping {
        uintptr_t start, end;
    } * ranges; /* in ascending order; for free() */
    size_t count;
};

/* It leaves out the main stack and the heap, whose addresses are given to one object after another.
 * Return: 0, or a negative errno and no ranges. */
int rq_mappings_list(struct rq_mappings *out);

bool rq_mappings_contain(const struct rq_mappings *mappings, uintptr_t address);

bool rq_is_mapped_now(const void *address);

#endif
