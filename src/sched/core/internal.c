/* internal.c - the classes themselves. */
#include "sched/core/internal.h"

struct class rq_classes[RQ_QOS_END - 1];

int rq_worker_count(rq_qos qos)
{
    return slots_of(class_of(qos));
}

struct rq_worker *rq_worker_at(rq_qos qos, int index)
{
    return index < rq_worker_count(qos) ? &class_of(qos)->workers[index]->published : NULL;
}
