/* redis.h - a connection to Redis that outlasts a restart of the server. */
#ifndef REDIS_H
#define REDIS_H

#include <hiredis/hiredis.h>
#include <stdatomic.h>
#include <stdbool.h>

struct redis_server {
    const char *host, *password; /* the password may be NULL */
    int port;
    atomic_bool gives_up; /* the program sets this to end the waits for an absent server */
    atomic_bool is_away;  /* so that an outage is logged once */
};

/* For one thread at a time. It connects at its first command. */
struct redis {
    struct redis_server *server;
    redisContext *context;
};

/* As redisCommand(), but it waits for a server that is away or loading. A command whose reply is
 * lost is sent again, so it must be safe to repeat.
 * Return: the reply, which may be an error; or NULL if it gave up. */
redisReply *redis_command(struct redis *redis, const char *format, ...);

/* Whether @reply is an error that starts with @word. */
bool redis_is_error(const redisReply *reply, const char *word);

void redis_close(struct redis *redis);

#endif
