/* internal.c - the classes themselves. */
#include "sched/core/internal.h"

struct class rq_classes[RQ_QOS_END - 1];

int rq_worker_count(rq_qos qos)
{
    return rq_load_acquire(&class_of(qos)->slots); /* pairs with vacant_slot() */
}

struct rq_worker *rq_worker_in_use_at(rq_qos qos, int index)
{
    return index < slots_of(class_of(qos)) ? &class_of(qos)->workers[index]->published : NULL;
}

struct rq_worker *rq_worker_at(rq_qos qos, int index)
{
    return index < rq_worker_count(qos) ? &class_of(qos)->workers[index]->published : NULL;
}
