/* batch_support.h - shorthand for tests of batches. */
#ifndef TESTS_BATCH_SUPPORT_H
#define TESTS_BATCH_SUPPORT_H

#include "support/native.h"

/* These take the options' designated initializers, and assert success. */
#define BATCH(...) new_batch(&(rq_batch_opts){__VA_ARGS__})
#define CATEGORY(name, ...) assert_ok(rq_category_define(name, &(rq_category_opts){__VA_ARGS__}))
rq_batch *new_batch(const rq_batch_opts *opts);

/** Add a unit whose arguments are @p number, an int. */
void add_number(rq_batch *batch, rq_unit_fn fn, int number);

/** Add a unit that calls body(arg) and succeeds. */
void add_call(rq_batch *batch, rq_fn body, void *arg);

/** A unit that returns its number. */
int return_number(rq_unit *unit, void *number);

/** Wait, expecting this many failed units, and destroy. */
void finish(rq_batch *batch, int failures);

/** Zeroed memory that is shared with the worker processes of a later rq_isolation_start(). */
void *map_shared(size_t size);

/** A unit whose result is its process's id, and what such a unit gives. */
int give_pid(rq_unit *unit, void *args);
int next_worker_pid(rq_batch *batch);

rq_batch_progress progress_of(rq_batch *batch);
rq_unit_outcome next_outcome(rq_batch *batch);

#endif
