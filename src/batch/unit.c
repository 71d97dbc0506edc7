/* unit.c - makes, describes and frees a unit's record. */
#include "batch/unit.h"

#include "base/options.h"

#include <string.h>

_Static_assert(sizeof(struct rq_unit_record) == 48, "a small unit must fit one line");

const struct rq_unit_extension *rq_unit_extension(const struct rq_unit_record *record)
{
    return (const void *)(record->args + rq_unit_extension_offset(record->args_size));
}

static int check(rq_unit_fn fn, const void *args, size_t args_size)
{
    if (!fn)
        return rq_fail(EINVAL, "the unit's function is NULL");
    if (args_size > RQ_UNIT_ARGS_MAX)
        return rq_failf(EINVAL, "args_size is %zu, but must be at most %zu", args_size,
                        RQ_UNIT_ARGS_MAX);
    return args || !args_size ? 0 : rq_fail(EINVAL, "args is NULL, but args_size is not 0");
}

int rq_unit_record_new(struct rq_unit_record **out, rq_unit_fn fn, const void *args,
                       size_t args_size, const rq_unit_opts *opts)
{
    int err = check(fn, args, args_size), name_length = opts ? rq_name_length(opts->name) : 0;
    if (err || name_length < 0)
        return err ? err : name_length;
    struct rq_credentials *credentials;
    if ((err = rq_credentials_capture(&credentials)))
        return err;

    size_t extension_at = rq_unit_extension_offset(args_size);
    size_t extension_size = opts ? sizeof(struct rq_unit_extension) + (size_t)name_length + 1 : 0;
    struct rq_unit_record *record = *out = rq_alloc(sizeof *record + extension_at + extension_size);
    if (!record) {
        rq_credentials_release(credentials);
        return rq_fail(ENOMEM, "no memory for the unit");
    }
    *record = (struct rq_unit_record){.fn = fn,
                                      .credentials = credentials,
                                      .args_size = (uint32_t)args_size,
                                      .has_extension = opts};
    if (args_size)
        memcpy(record->args, args, args_size);
    if (opts) {
        struct rq_unit_extension *extension = (void *)(record->args + extension_at);
        *extension =
            (struct rq_unit_extension){opts->on_done, opts->watchdog_ns, opts->kill_after_ns};
        memcpy(extension->name, opts->name ? opts->name : "", (size_t)name_length + 1);
    }
    return 0;
}

void rq_unit_record_skip(struct rq_unit_record *record, int status)
{
    rq_credentials_release(record->credentials);
    record->buffers = NULL;
    record->status = status;
}

void rq_unit_record_free(struct rq_unit_record *record)
{
    struct rq_unit_buffers *buffers = record->buffers;
    if (buffers) {
        rq_free(buffers->message.data);
        rq_free(buffers->result.data);
        rq_free(buffers->output.data);
        rq_free(buffers);
    }
    rq_free(record);
}

void rq_unit_record_describe(struct rq_unit_record *record, rq_unit_outcome *outcome)
{
    int status = record->status;
    *outcome = (rq_unit_outcome){
        .index = record->index,
        .name = rq_unit_name(record),
        .status = status,
        .dropped = record->dropped,
        .message = status < 0 && status > INT16_MIN ? rq_errno_text(-status) : "",
        .args = record->args,
        .args_size = record->args_size,
        .result = record->short_result_size ? record->short_result : NULL,
        .result_size = record->short_result_size,
    };
    const struct rq_unit_buffers *buffers = record->buffers;
    if (buffers && buffers->message.size)
        outcome->message = buffers->message.data;
    if (buffers && buffers->result.size) {
        outcome->result = buffers->result.data;
        outcome->result_size = buffers->result.size;
    }
}
