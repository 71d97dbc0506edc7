/* identity.h - whose credentials a thread has. */
#ifndef RQ_OS_IDENTITY_H
#define RQ_OS_IDENTITY_H

#include "os/credentials.h"

/* Check that the caller has the main thread's ids, groups and effective capabilities, which the
 * threads that it starts would inherit. Return: 0 or a negative errno, with its cause recorded. */
int rq_identity_check_is_main(void);

/* The credentials of the first live thread of the process whose directory in /proc is @process.
 * Return: 0 and a block for rq_free(), or a negative errno. */
int rq_identity_read(int process, struct rq_credentials **out);

#endif
