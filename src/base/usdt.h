/* usdt.h - probes for perf and bpftrace. Each is one no-op until a tracer attaches to it. */
#ifndef RQ_BASE_USDT_H
#define RQ_BASE_USDT_H

/* Tracers cannot read every operand that a compiler might choose, but can these. */
#define STAP_SDT_ARG_CONSTRAINT nr
#define SDT_USE_VARIADIC
#include <sys/sdt.h>

#define RQ_USDT(name, ...) STAP_PROBEV(ringq, name, __VA_ARGS__)

#endif
