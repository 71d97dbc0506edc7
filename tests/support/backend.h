/* backend.h - which back end the suite is running on. */
#ifndef TESTS_BACKEND_H
#define TESTS_BACKEND_H

#include <linux/io_uring.h>

/**
 * RINGQ_TEST_POLL, which says that this run is meant for the poll back end, and why: "asked" for
 * by RINGQ_BACKEND, or because io_uring is "denied" with EPERM. NULL in any other run.
 */
const char *poll_run(void);

/**
 * Skip the test unless ringq will get io_uring. RINGQ_TEST_NO_SKIP allows that in a poll_run()
 * only. Return: where the fields of any ring lie in its mapping.
 */
struct io_cqring_offsets require_io_uring(void);

/** After that: the system call in which a thread with a ring sleeps on this kernel. */
long ring_sleep_call(void);

#endif
