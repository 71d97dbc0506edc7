/* result.h - the bytes that a step leaves. They never change, and are counted, so that a reader
 * copies them with no lock held. */
#ifndef RQ_JOB_RESULT_H
#define RQ_JOB_RESULT_H

#include "base/compiler.h"

struct rq_job_result {
    atomic_size_t references;
    size_t size;
    _Alignas(16) char bytes[];
};

/* Return: 0, or -EINVAL, -EMSGSIZE or -ENOMEM with its cause recorded. */
int rq_job_result_create(struct rq_job_result **out, const void *bytes, size_t size);

/* These ignore NULL. */
struct rq_job_result *rq_job_result_retain(struct rq_job_result *result);
void rq_job_result_release(struct rq_job_result *result);

#endif
