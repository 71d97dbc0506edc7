/* What the two hand-written servers share. Each is one event loop, with a pool for costly requests.
 * They keep no unsent output: with one request in flight, a socket always has room for the reply.
 */
#ifndef BENCH_LOOP_H
#define BENCH_LOOP_H

#include "echo/echo.h"

/* The driver's event loop. It signals `finished` once it is set up, and calls loop_tick() after
 * each wait. */
_Noreturn void loop_serve(int listener);

/* Shut down the connections that have been idle too long, which the loop sees as their end. */
void loop_tick(void);

void loop_note_activity(int fd);
void loop_note_end(int fd);

/* Have the pool do a costly request's work, and reply. */
void loop_offload(int fd, const char *request, size_t size);

#endif
