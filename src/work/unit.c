/* unit.c - makes a unit's record, and keeps the message, result and output that it leaves. */
#include "work/unit.h"

#include "base/options.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

_Static_assert(sizeof(struct rq_unit_record) == 48, "a small unit must fit one line");

const struct rq_unit_annex *rq_unit_annex(const struct rq_unit_record *record)
{
    return (const void *)(record->args + rq_unit_annex_offset(record->args_size));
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
    struct rq_credentials *credentials = rq_credentials_capture();
    if (!credentials)
        return rq_failf(errno, "cannot read the caller's identity: %s", rq_errno_text(errno));

    size_t annex_at = rq_unit_annex_offset(args_size);
    size_t annex_size = opts ? sizeof(struct rq_unit_annex) + (size_t)name_length + 1 : 0;
    struct rq_unit_record *record = *out = rq_alloc(sizeof *record + annex_at + annex_size);
    if (!record) {
        rq_credentials_release(credentials);
        return rq_fail(ENOMEM, "no memory for the unit");
    }
    *record = (struct rq_unit_record){
        .fn = fn, .credentials = credentials, .args_size = (uint32_t)args_size, .has_annex = opts};
    if (args_size)
        memcpy(record->args, args, args_size);
    if (opts) {
        struct rq_unit_annex *annex = (void *)(record->args + annex_at);
        *annex = (struct rq_unit_annex){opts->on_done, opts->watchdog_ns};
        memcpy(annex->name, opts->name ? opts->name : "", (size_t)name_length + 1);
    }
    return 0;
}

void rq_unit_record_skip(struct rq_unit_record *record, int status)
{
    rq_credentials_release(record->credentials);
    record->notes = NULL;
    record->status = status;
}

void rq_unit_record_free(struct rq_unit_record *record)
{
    struct rq_unit_notes *notes = record->notes;
    if (notes) {
        rq_free(notes->message.data);
        rq_free(notes->result.data);
        rq_free(notes->output.data);
        rq_free(notes);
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
    const struct rq_unit_notes *notes = record->notes;
    if (notes && notes->message.size)
        outcome->message = notes->message.data;
    if (notes && notes->result.size) {
        outcome->result = notes->result.data;
        outcome->result_size = notes->result.size;
    }
}

/* Return: NULL when out of memory. */
static struct rq_unit_notes *notes_of(rq_unit *unit)
{
    struct rq_unit_record *record = unit->record;
    if (!record->notes && (record->notes = rq_alloc(sizeof *record->notes)))
        *record->notes = (struct rq_unit_notes){0};
    return record->notes;
}

/* Make room for @more bytes and a terminator. */
static bool reserve(struct rq_bytes *bytes, size_t more)
{
    if (more < bytes->room - bytes->size)
        return true;
    size_t room = rq_max(bytes->size + more + 1, 2 * bytes->room);
    char *data = more < SIZE_MAX / 4 ? rq_alloc(room) : NULL;
    if (!data)
        return false;
    if (bytes->size)
        memcpy(data, bytes->data, bytes->size);
    rq_free(bytes->data);
    *bytes = (struct rq_bytes){data, bytes->size, room};
    return true;
}

static int append(struct rq_bytes *bytes, const void *data, size_t size)
{
    if (!reserve(bytes, size))
        return -ENOMEM;
    if (size)
        memcpy(bytes->data + bytes->size, data, size);
    bytes->size += size;
    bytes->data[bytes->size] = '\0';
    return 0;
}

/* @code is the errno that the caller had, for %m. */
__attribute__((format(printf, 3, 0))) static int append_format(struct rq_bytes *bytes, int code,
                                                               const char *format, va_list args)
{
    char usual[256];
    va_list again;
    va_copy(again, args);
    errno = code;
    int length = vsnprintf(usual, sizeof usual, format, again);
    va_end(again);
    if (length < 0)
        return -EINVAL;
    if ((size_t)length < sizeof usual)
        return append(bytes, usual, (size_t)length);
    if (!reserve(bytes, (size_t)length))
        return -ENOMEM;
    errno = code;
    (void)vsnprintf(bytes->data + bytes->size, (size_t)length + 1, format, args);
    bytes->size += (size_t)length;
    return 0;
}

int rq_unit_fail(rq_unit *unit, int status, const char *format, ...)
{
    int code = errno;
    struct rq_unit_notes *notes = unit && format ? notes_of(unit) : NULL;
    if (notes) { /* without memory, the status has to speak for itself */
        notes->message.size = 0;
        va_list args;
        va_start(args, format);
        append_format(&notes->message, code, format, args);
        va_end(args);
    }
    return status;
}

static int note_loss(rq_unit *unit, int err)
{
    if (!err)
        return 0;
    if (unit)
        unit->lost = err;
    return rq_fail(-err, err == -ENOMEM ? "no memory for the unit's result or output"
                                        : "the unit, or its result or text, is NULL or invalid");
}

static RQ_NOINLINE int set_long_result(rq_unit *unit, const void *result, size_t size)
{
    struct rq_unit_notes *notes = notes_of(unit);
    if (!notes)
        return note_loss(unit, -ENOMEM);
    unit->record->short_result_size = 0;
    notes->result.size = 0;
    return note_loss(unit, append(&notes->result, result, size));
}

int rq_unit_set_result(rq_unit *unit, const void *result, size_t size)
{
    if (!unit || (size && !result))
        return note_loss(unit, -EINVAL);
    struct rq_unit_record *record = unit->record;
    if (size > sizeof record->short_result || record->notes)
        return set_long_result(unit, result, size);
    if (size == sizeof record->short_result) /* the usual size needs no call */
        memcpy(record->short_result, result, sizeof record->short_result);
    else if (size)
        memcpy(record->short_result, result, size);
    record->short_result_size = (uint8_t)size;
    return 0;
}

int rq_unit_write(rq_unit *unit, const void *text, size_t size)
{
    if (!unit || (size && !text))
        return note_loss(unit, -EINVAL);
    struct rq_unit_notes *notes = notes_of(unit);
    return note_loss(unit, notes ? append(&notes->output, text, size) : -ENOMEM);
}

int rq_unit_printf(rq_unit *unit, const char *format, ...)
{
    if (!unit || !format)
        return note_loss(unit, -EINVAL);
    int code = errno;
    struct rq_unit_notes *notes = notes_of(unit);
    va_list args;
    va_start(args, format);
    int err = notes ? append_format(&notes->output, code, format, args) : -ENOMEM;
    va_end(args);
    return note_loss(unit, err);
}

uint64_t rq_unit_index(const rq_unit *unit)
{
    return unit ? unit->record->index : 0;
}

rq_batch *rq_unit_batch(const rq_unit *unit)
{
    return unit ? unit->batch : NULL;
}

void *rq_unit_worker_state(const rq_unit *unit)
{
    return unit ? unit->state : NULL;
}
