/* output.c - passes on what units have printed. */
#include "batch/output.h"

#include "os/sigpipe.h"

#include <stdio.h>

/* It flushes, so that an error belongs to this output alone. Return: 0, or a negative errno. */
static int write_to_stdout(const struct rq_bytes *output)
{
    struct rq_sigpipe before = rq_sigpipe_block();
    errno = 0;
    bool had_error = ferror(stdout);
    bool is_written = fwrite(output->data, 1, output->size, stdout) == output->size &&
                      fflush(stdout) == 0 && (had_error || !ferror(stdout));
    int err = is_written ? 0 : errno ? -errno : -EIO;
    rq_sigpipe_restore(before, err);
    return err;
}

int rq_batch_write_output(rq_batch *batch, struct rq_bytes *output)
{
    int err = 0;
    if (batch->opts.on_output)
        batch->opts.on_output(output->data, output->size, batch->opts.context);
    else
        err = write_to_stdout(output);
    rq_bytes_clear(output);
    return err;
}

void rq_batch_pass_output_on(rq_batch *batch, struct rq_unit_record *record)
{
    int err = rq_batch_write_output(batch, &record->buffers->output);
    if (!err || record->status)
        return;
    record->status = rq_unit_fail(&(rq_unit){.record = record}, err,
                                  "its output could not be written: %s", rq_errno_text(-err));
    rq_lock(&batch->lock);
    rq_add_once(&batch->completed, -1);
    rq_add_once(&batch->failed, 1);
    rq_batch_stop_if_asked(batch);
    rq_batch_unlock_and_wake(batch);
}
