/* standing.h - what the tests of priority share, cgroups aside. */
#ifndef TESTS_STANDING_H
#define TESTS_STANDING_H

#include "support/native.h"

rq_status status_now(void);

/** Return: the thread that ran a task in that class. */
int worker_in(rq_qos qos);

/** Leave the calling thread one CPU. */
void keep_one_cpu(void);

int own_cpu_count(void);

/** Allow nice values down to @p best. Without the right to raise the limit, only root's will do. */
bool try_to_allow(int best);

/** These skip the test if the process may not lower its nice value. */
void run_at(int nice);
void allow_any_nice_value(void);

/** Skip a test that scripts/test-vm runs, whatever RINGQ_TEST_NO_SKIP says. */
void leave_to_the_vm(const char *reason);

#endif
