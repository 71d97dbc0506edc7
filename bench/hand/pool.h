/* A pool of threads. pool.c is the usual one: a list under a mutex, and a condition. */
#ifndef BENCH_POOL_H
#define BENCH_POOL_H

struct pool *pool_create(int threads);
void pool_post(struct pool *pool, void (*fn)(void *arg), void *arg);

#endif
