/* metrics.h - Prometheus's text format. */
#ifndef RQ_OBSERVE_METRICS_H
#define RQ_OBSERVE_METRICS_H

#include <ringq/stats.h>
#include <stdio.h>

/* It reads nothing but @snapshot, which may therefore describe another process. */
void rq_metrics_write(FILE *out, const rq_snapshot *snapshot);

#endif
