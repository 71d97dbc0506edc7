/* redis.c - sends a command again, on a new connection, until a server answers it. */
#include "redis.h"

#include <ringq/ringq.h>
#include <stdarg.h>
#include <string.h>

#define LONGEST_PAUSE_NS RQ_MS(320)

/* A server that is silent for this long counts as gone. */
static const struct timeval patience = {.tv_sec = 10};

bool redis_is_error(const redisReply *reply, const char *word)
{
    return reply && reply->type == REDIS_REPLY_ERROR && !strncmp(reply->str, word, strlen(word));
}

void redis_close(struct redis *redis)
{
    redisFree(redis->context);
    redis->context = NULL;
}

static redisReply *try_once(struct redis *redis, const char *format, va_list args)
{
    const struct redis_server *server = redis->server;
    if (!redis->context) {
        redis->context = redisConnectWithTimeout(server->host, server->port, patience);
        if (!redis->context || redis->context->err || redisSetTimeout(redis->context, patience))
            return NULL;
        if (server->password) {
            redisReply *reply = redisCommand(redis->context, "AUTH %s", server->password);
            if (!reply || reply->type == REDIS_REPLY_ERROR)
                return reply;
            freeReplyObject(reply);
        }
    }
    return redisvCommand(redis->context, format, args);
}

redisReply *redis_command(struct redis *redis, const char *format, ...)
{
    struct redis_server *server = redis->server;
    for (uint64_t pause = RQ_MS(10);; pause *= pause < LONGEST_PAUSE_NS ? 2 : 1) {
        va_list args;
        va_start(args, format);
        redisReply *reply = try_once(redis, format, args);
        va_end(args);
        if (reply && !redis_is_error(reply, "LOADING") && !redis_is_error(reply, "BUSY ")) {
            if (atomic_exchange(&server->is_away, false))
                rq_log("Redis is back");
            return reply;
        }
        const char *cause = redis->context ? redis->context->errstr : "no memory";
        if (!atomic_exchange(&server->is_away, true))
            rq_log("waiting for Redis at %s:%d: %s", server->host, server->port,
                   reply ? reply->str : cause);
        freeReplyObject(reply);
        redis_close(redis);
        if (server->gives_up || rq_sleep(pause))
            return NULL;
    }
}
