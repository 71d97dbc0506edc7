/* options.c - copies structs between programs and libraries of any versions, and checks values. */
/* A public struct may have no hidden padding. A later field could land in it, and would then be
 * read from programs that never set it. If this fails, reorder or widen the new fields, or add a
 * `reserved` one. RQ_PADDING() is only for the gaps that were released. */
#pragma GCC diagnostic push
#pragma GCC diagnostic error "-Wpadded"
#include <ringq/ringq.h>
#pragma GCC diagnostic pop

#include "base/options.h"

#include "base/error.h"

#include <string.h>

static void copy_padded(void *to, size_t to_size, const void *from, size_t from_size)
{
    memset(to, 0, to_size);
    if (from)
        memcpy(to, from, rq_min(to_size, from_size));
}

int rq_options_convert(void *ours, size_t our_size, const void *theirs, size_t their_size)
{
    copy_padded(ours, our_size, theirs, their_size);
    for (size_t i = our_size; theirs && i < their_size; i++)
        if (((const char *)theirs)[i])
            return rq_failf(E2BIG, "the option at byte %zu needs a newer version of ringq", i);
    return 0;
}

void rq_results_write(void *theirs, size_t their_size, const void *ours, size_t our_size)
{
    copy_padded(theirs, their_size, ours, our_size);
}

int rq_check_range(const char *option, int value, int most)
{
    if (value < 0 || value > most)
        return rq_failf(EINVAL, "%s is %d, but must be 0 to %d", option, value, most);
    return 0;
}

int rq_name_length(const char *name)
{
    size_t length = name ? strnlen(name, RQ_NAME_MAX + 1) : 0;
    if (length > RQ_NAME_MAX)
        return rq_failf(ENAMETOOLONG, "the name \"%.20s...\" is over %d bytes", name, RQ_NAME_MAX);
    return (int)length;
}
