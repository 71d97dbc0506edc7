/* identity.h - whose credentials a thread has. */
#ifndef RQ_OS_IDENTITY_H
#define RQ_OS_IDENTITY_H

/* Check that the caller has the main thread's ids, groups and effective capabilities, which the
 * threads that it starts would inherit. Return: 0 or a negative errno, with its cause recorded. */
int rq_identity_check_is_main(void);

#endif
