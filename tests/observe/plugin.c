/* plugin.c - a library for names.c to load. It is built twice, with two values of TASK. */
#include <ringq/types.h>

#pragma GCC visibility push(default)
void TASK(void *pause);
extern const rq_fn plugin_task;
#pragma GCC visibility pop

/* @pause points to a function. */
void TASK(void *pause)
{
    (*(rq_fn *)pause)(NULL);
    __asm__ volatile(""); /* so that it is no tail call */
}

const rq_fn plugin_task = TASK;
