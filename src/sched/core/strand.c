/* strand.c - gives each of the program's threads a strand. */
#include "sched/core/strand.h"

RQ_THREAD_LOCAL struct rq_strand *rq_this_strand;

RQ_NOINLINE struct rq_strand *rq_find_strand(void)
{
    static RQ_THREAD_LOCAL struct rq_strand own;
    __asm__ volatile(""); /* so that no call of this is taken for an earlier one */
    return rq_this_strand ? rq_this_strand : (rq_this_strand = &own);
}
