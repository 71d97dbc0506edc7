/* ration.h - the descriptors that calls take while they wait. The program needs its descriptors, so
 * these are few, and a forked child closes them. */
#ifndef RQ_IO_RATION_H
#define RQ_IO_RATION_H
#include <stdatomic.h>
#include <stdbool.h>

/* Zero is none. */
struct rq_rationed {
    int fd;
    atomic_int *slot; /* where a forked child finds .fd; NULL if it was taken beyond the ration */
};

/* Return: whether the ration allows one more. Either way, rq_ration_fill() may follow. */
bool rq_ration_reserve(struct rq_rationed *taken);

/* @fd may be a negative errno, which stands for none. */
void rq_ration_fill(struct rq_rationed *taken, int fd);

/* Close it, if there is one. */
void rq_ration_release(struct rq_rationed *taken);

#endif
