/* random.h - the kernel's random numbers. */
#ifndef RQ_OS_RANDOM_H
#define RQ_OS_RANDOM_H

#include <stddef.h>

/* Return: 0, or a negative errno with its cause recorded. */
int rq_random_fill(void *bytes, size_t size);

#endif
