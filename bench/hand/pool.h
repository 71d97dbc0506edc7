/* The usual thread pool: a list under a mutex, and a condition. A process has one. */
#ifndef BENCH_POOL_H
#define BENCH_POOL_H

void pool_start(int threads);
void pool_post(void (*fn)(void *arg), void *arg);

#endif
