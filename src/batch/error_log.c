/* error_log.c - keeps a batch's failures, within bounds. */
#include "batch/error_log.h"

#include <inttypes.h>
#include <limits.h>
#include <string.h>

static void copy_text(char *to, size_t size, const char *text)
{
    size_t length = strnlen(text, size - 1);
    memcpy(to, text, length);
    to[length] = '\0';
}

bool rq_error_log_add(struct rq_error_log *log, struct rq_unit_record *record)
{
    rq_unit_outcome unit;
    rq_unit_record_describe(record, &unit);
    log->last.index = unit.index;
    log->last.status = unit.status;
    copy_text(log->last.name, sizeof log->last.name, unit.name);
    copy_text(log->last.message, rq_min(sizeof log->last.message, strcspn(unit.message, "\n") + 1),
              unit.message);
    if (!log->count++)
        log->first = log->last;
    if (log->entries.count == RQ_BATCH_ERRORS_MAX || log->bytes >= RQ_BATCH_ERROR_BYTES_MAX)
        return false;
    log->bytes += unit.args_size + unit.result_size;
    log->bytes += record->buffers ? record->buffers->message.size : 0;
    rq_chain_append(&log->entries, rq_chain_of(&record->item));
    return true;
}

void rq_error_log_free(struct rq_error_log *log)
{
    for (struct rq_item *item; (item = rq_chain_pop(&log->entries));)
        rq_unit_record_free(rq_unit_record_of(item));
}

int rq_describe_failures(size_t count, const char *which, const struct rq_failure *failure)
{
    rq_set_errorf("%zu failed, %s unit %" PRIu64 " \"%s\" with status %d: %s", count, which,
                  failure->index, failure->name, failure->status, failure->message);
    return (int)rq_min(count, INT_MAX);
}
