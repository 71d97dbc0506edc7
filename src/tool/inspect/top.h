/* top.h - `ringq top`. */
#ifndef RQ_TOOL_INSPECT_TOP_H
#define RQ_TOOL_INSPECT_TOP_H

#include <stdbool.h>
#include <stdint.h>

struct top_options {
    int pid;
    bool is_batch;
    uint64_t interval_ns;
    unsigned long count; /* of views; 0 for no end */
    int sort;            /* from top_column_named() */
};

/* Return: the column with this heading in either case, or -1. */
int top_column_named(const char *name);

/* Return: false, with the cause logged. */
bool top(const struct top_options *options);

#endif
