/* unit.h - a batch's record of one unit, from its add until its outcome has been collected. */
#ifndef RQ_BATCH_UNIT_H
#define RQ_BATCH_UNIT_H

#include "base/inbox.h"
#include "batch/bytes.h"
#include "os/credentials.h"

#include <ringq/batch.h>

/* The message, long result and output of a unit. Allocated on first use. */
struct rq_unit_buffers {
    struct rq_bytes message, result, output;
    struct rq_unit_record *next_with_output; /* the collector's */
};

/* The options of a unit that has any. They are stored after its arguments. */
struct rq_unit_extension {
    rq_unit_done_fn on_done;
    uint64_t watchdog_ns, kill_after_ns;
    char name[];
};

/* With 16 bytes of arguments it is one cache line. */
struct rq_unit_record {
    struct rq_item item;
    uint64_t index;
    union {
        struct { /* until it starts */
            rq_unit_fn fn;
            struct rq_credentials *credentials;
        };
        struct { /* from then on */
            _Alignas(8) char short_result[8];
            struct rq_unit_buffers *buffers; /* or NULL */
        };
    };
    int status;
    uint32_t args_size;
    uint8_t short_result_size;
    bool has_extension, dropped;
    bool finished; /* in an ordered batch, under its lock */
    _Alignas(16) char args[];
};

/* The part of a batch's worker that its units see. */
struct rq_unit {
    rq_batch *batch;
    struct rq_unit_record *record; /* the running unit's */
    void *state;
    bool is_set_up;
    int lost;      /* why the running unit's result or output is incomplete, or 0 */
    int output_fd; /* in a worker process, where its output goes at once; else 0 */
};

static inline struct rq_unit_record *rq_unit_record_of(struct rq_item *item)
{
    return item ? rq_container_of(item, struct rq_unit_record, item) : NULL;
}

static inline size_t rq_unit_extension_offset(size_t args_size)
{
    return (args_size + 7) & ~(size_t)7;
}

/* Only if .has_extension. */
const struct rq_unit_extension *rq_unit_extension(const struct rq_unit_record *record);

static inline const char *rq_unit_name(const struct rq_unit_record *record)
{
    return record->has_extension ? rq_unit_extension(record)->name : "";
}

static inline bool rq_unit_has_output(const struct rq_unit_record *record)
{
    return record->buffers && record->buffers->output.size;
}

/* Return: the status of a unit whose function has returned @status. */
static inline int rq_unit_conclude(rq_unit *unit, int status)
{
    if (rq_unlikely(unit->lost) && !status)
        status = rq_unit_fail(unit, unit->lost, "its result or output could not be kept: %s",
                              rq_errno_text(-unit->lost));
    unit->lost = 0;
    return status;
}

/* Return: @err, as the status of a unit that cannot run as @wanted. */
static inline int rq_unit_fail_identity(rq_unit *unit, int err, const struct rq_credentials *wanted)
{
    return rq_unit_fail(unit, err, "cannot take on the identity of user %u: %s",
                        wanted->user.filesystem, rq_errno_text(-err));
}

/* Check the arguments and note the caller's identity. Return: 0, or an error with its cause. */
int rq_unit_record_new(struct rq_unit_record **out, rq_unit_fn fn, const void *args,
                       size_t args_size, const rq_unit_opts *opts);

/* Give a unit that will not start its status. */
void rq_unit_record_skip(struct rq_unit_record *record, int status);

/* Both are for a unit that has run or been skipped. */
void rq_unit_record_free(struct rq_unit_record *record);
void rq_unit_record_describe(struct rq_unit_record *record, rq_unit_outcome *outcome);

#endif
