/* unit_calls.c - the calls by which a running unit sets its message, result and output. */
#include "batch/unit.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* Return: NULL when out of memory. */
static struct rq_unit_buffers *buffers_of(rq_unit *unit)
{
    struct rq_unit_record *record = unit->record;
    if (!record->buffers && (record->buffers = rq_alloc(sizeof *record->buffers)))
        *record->buffers = (struct rq_unit_buffers){0};
    return record->buffers;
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
        return rq_bytes_append(bytes, usual, (size_t)length);
    if (!rq_bytes_reserve(bytes, (size_t)length))
        return -ENOMEM;
    errno = code;
    (void)vsnprintf(bytes->data + bytes->size, (size_t)length + 1, format, args);
    bytes->size += (size_t)length;
    return 0;
}

int rq_unit_fail(rq_unit *unit, int status, const char *format, ...)
{
    int code = errno;
    struct rq_unit_buffers *buffers = unit && format ? buffers_of(unit) : NULL;
    if (buffers) { /* without memory, the status has to speak for itself */
        buffers->message.size = 0;
        va_list args;
        va_start(args, format);
        append_format(&buffers->message, code, format, args);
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
    struct rq_unit_buffers *buffers = buffers_of(unit);
    if (!buffers)
        return note_loss(unit, -ENOMEM);
    unit->record->short_result_size = 0;
    buffers->result.size = 0;
    return note_loss(unit, rq_bytes_append(&buffers->result, result, size));
}

int rq_unit_set_result(rq_unit *unit, const void *result, size_t size)
{
    if (!unit || (size && !result))
        return note_loss(unit, -EINVAL);
    struct rq_unit_record *record = unit->record;
    if (size > sizeof record->short_result || record->buffers)
        return set_long_result(unit, result, size);
    if (size == sizeof record->short_result) /* the usual size needs no call */
        memcpy(record->short_result, result, sizeof record->short_result);
    else if (size)
        memcpy(record->short_result, result, size);
    record->short_result_size = (uint8_t)size;
    return 0;
}

/* The output has grown, unless @err. A worker process holds none back, since it may crash. */
static int note_output(rq_unit *unit, int err)
{
    if (err || !unit->output_fd)
        return note_loss(unit, err);
    struct rq_bytes *output = &unit->record->buffers->output;
    ssize_t count = 0;
    for (size_t done = 0; count >= 0 && done < output->size; done += (size_t)count)
        count =
            TEMP_FAILURE_RETRY(write(unit->output_fd, output->data + done, output->size - done));
    output->size = 0;
    return note_loss(unit, count < 0 ? -errno : 0);
}

int rq_unit_write(rq_unit *unit, const void *text, size_t size)
{
    if (!unit || (size && !text))
        return note_loss(unit, -EINVAL);
    struct rq_unit_buffers *buffers = buffers_of(unit);
    return note_output(unit, buffers ? rq_bytes_append(&buffers->output, text, size) : -ENOMEM);
}

int rq_unit_printf(rq_unit *unit, const char *format, ...)
{
    if (!unit || !format)
        return note_loss(unit, -EINVAL);
    int code = errno;
    struct rq_unit_buffers *buffers = buffers_of(unit);
    va_list args;
    va_start(args, format);
    int err = buffers ? append_format(&buffers->output, code, format, args) : -ENOMEM;
    va_end(args);
    return note_output(unit, err);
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
