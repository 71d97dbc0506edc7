/* upstream.h - a hedged HTTP call: if one server is slow or fails, a second is asked as well. */
#ifndef UPSTREAM_H
#define UPSTREAM_H

#include <ringq/ringq.h>

enum {
    UPSTREAM_RESPONSE_MAX = 8 << 20
};

struct upstream {
    const char *host, *port;
};

struct upstreams {
    struct upstream servers[2]; /* they may be the same */
    int family;                 /* of their addresses, or AF_UNSPEC */
    uint64_t hedge_ns;          /* how long the first has to itself */
};

struct upstream_response {
    int status;
    const char *headers; /* whole lines, but for those about the connection and the length */
    const char *body;
    size_t size;
    char *to_free;
};

/* GET @url. The caller's scope has the deadline. Whatever the result, no call goes on afterwards.
 * Return: 0; -ECONNABORTED if @client has hung up; -ETIMEDOUT or -ECANCELED if the caller is
 * stopped; or why the last server failed. */
int upstream_get(const struct upstreams *upstreams, const char *url, int client,
                 struct upstream_response *response);

#endif
