/* resolve.c - getaddrinfo() as a blocking call. A lookup can outlast its caller, so it has copies
 * of the arguments. */
#include <ringq/blocking.h>

#include "base/error.h"

#include <netdb.h>
#include <stdlib.h>
#include <string.h>

struct lookup {
    char *host, *service;
    bool has_hints;
    struct addrinfo hints, *result;
    int status, system_error;
};

static void look_up(void *argument)
{
    struct lookup *lookup = argument;
    struct addrinfo *result = NULL;
    lookup->status = getaddrinfo(lookup->host, lookup->service,
                                 lookup->has_hints ? &lookup->hints : NULL, &result);
    lookup->system_error = errno;
    lookup->result = lookup->status ? NULL : result;
}

static void discard(void *argument)
{
    struct lookup *lookup = argument;
    if (lookup->result)
        freeaddrinfo(lookup->result);
    free(lookup->host);
    free(lookup->service);
    free(lookup);
}

static struct lookup *new_lookup(const char *host, const char *service,
                                 const struct addrinfo *hints)
{
    struct lookup *lookup = calloc(1, sizeof *lookup);
    if (!lookup)
        return NULL;
    lookup->host = host ? strdup(host) : NULL;
    lookup->service = service ? strdup(service) : NULL;
    lookup->has_hints = hints;
    if (hints)
        lookup->hints = *hints;
    if (!host == !lookup->host && !service == !lookup->service)
        return lookup;
    discard(lookup);
    return NULL;
}

static int errno_of(const struct lookup *lookup)
{
    switch (lookup->status) {
    case EAI_NONAME:
    case EAI_NODATA:
    case EAI_ADDRFAMILY:
    case EAI_SERVICE:
        return ENOENT;
    case EAI_AGAIN:
        return EAGAIN;
    case EAI_MEMORY:
        return ENOMEM;
    case EAI_BADFLAGS:
    case EAI_FAMILY:
    case EAI_SOCKTYPE:
        return EINVAL;
    case EAI_SYSTEM:
        return lookup->system_error ? lookup->system_error : EIO;
    default:
        return EIO;
    }
}

int rq_getaddrinfo(const char *host, const char *service, const struct addrinfo *hints,
                   struct addrinfo **result, uint64_t deadline_ns)
{
    if (!result)
        return rq_fail(EINVAL, "the place for the result is NULL");
    *result = NULL;
    struct lookup *lookup = new_lookup(host, service, hints);
    if (!lookup)
        return rq_fail(ENOMEM, "no memory for the lookup");
    int err = rq_blocking(look_up, lookup, discard, deadline_ns);
    if (err == -ETIMEDOUT || err == -ECANCELED)
        return err;
    if (!err && lookup->status)
        err = rq_failf(errno_of(lookup), "the lookup failed: %s", gai_strerror(lookup->status));
    *result = lookup->result;
    lookup->result = NULL;
    discard(lookup);
    return err;
}
