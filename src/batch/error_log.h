/* error_log.h - the failed units that a batch has collected. It keeps the first, up to its limits,
 * and counts the rest. All is under the batch's lock. */
#ifndef RQ_BATCH_ERROR_LOG_H
#define RQ_BATCH_ERROR_LOG_H

#include "batch/unit.h"

/* Enough of a failure to describe it. */
struct rq_failure {
    uint64_t index;
    int status;
    char name[61], message[191]; /* the first line */
};

struct rq_error_log {
    struct rq_chain entries;
    size_t bytes; /* of their arguments, results and messages */
    size_t count; /* of all failures */
    struct rq_failure first, last;
};

/* Return: whether the log has taken over @record. */
bool rq_error_log_add(struct rq_error_log *log, struct rq_unit_record *record);

void rq_error_log_free(struct rq_error_log *log);

/* Make rq_last_error() describe @count failures by the one that is the "first" or the "last" of
 * them. Return: @count, at most INT_MAX. */
int rq_describe_failures(size_t count, const char *which, const struct rq_failure *failure);

#endif
