/* output.h - passes on what units have printed. The caller is the batch's collector, without the
 * lock. */
#ifndef RQ_BATCH_OUTPUT_H
#define RQ_BATCH_OUTPUT_H

#include "batch/internal.h"

/* Give @output to `on_output` or stdout, and empty it. Return: 0, or the write's negative errno. */
int rq_batch_write_output(rq_batch *batch, struct rq_bytes *output);

/* The same for a finished unit that has output. If that cannot be written, the unit has failed. */
void rq_batch_pass_output_on(rq_batch *batch, struct rq_unit_record *record);

#endif
