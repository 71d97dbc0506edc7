/* proxy.h - answers one client's requests, with a file or with an upstream server's response. */
#ifndef PROXY_H
#define PROXY_H

#include "stream.h"
#include "upstream.h"

struct proxy {
    int root;                   /* the directory of /static/ */
    struct upstreams upstreams; /* the hosts are NULL if there is none */
    uint64_t request_ns;        /* from a request's first byte until its response is known */
    rq_queue *log;              /* serial, and drops with free() */
};

/* On a fiber. It returns when the client leaves, and after rq_shutdown() between two requests. */
void proxy_serve(const struct proxy *proxy, struct stream *stream);

#endif
