/* mappings.c - reads /proc/self/maps. */
#include "os/mappings.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static int add(struct rq_mappings *mappings, const char *line)
{
    struct rq_mapping *ranges = reallocarray(mappings->ranges, mappings->count + 1, sizeof *ranges);
    if (!ranges)
        return -ENOMEM;
    mappings->ranges = ranges;
    char *dash;
    ranges[mappings->count].start = strtoul(line, &dash, 16);
    ranges[mappings->count++].end = strtoul(dash + 1, NULL, 16);
    return 0;
}

int rq_mappings_list(struct rq_mappings *out)
{
    *out = (struct rq_mappings){0};
    FILE *file = fopen("/proc/self/maps", "re");
    if (!file)
        return -errno;
    int err = 0;
    char *line = NULL;
    for (size_t room = 0; !err && getline(&line, &room, file) > 0;)
        if (!strstr(line, " [stack]\n") && !strstr(line, " [heap]\n"))
            err = add(out, line);
    if (!err && !feof(file))
        err = -errno;
    free(line);
    (void)fclose(file);
    if (err) {
        free(out->ranges);
        *out = (struct rq_mappings){0};
    }
    return err;
}

static int compare(const void *address, const void *element)
{
    const struct rq_mapping *range = element;
    return (*(const uintptr_t *)address >= range->end) -
           (*(const uintptr_t *)address < range->start);
}

bool rq_mappings_contain(const struct rq_mappings *mappings, uintptr_t address)
{
    return bsearch(&address, mappings->ranges, mappings->count, sizeof *mappings->ranges, compare);
}

bool rq_is_mapped_now(const void *address)
{
    const char *page = (const char *)address - (uintptr_t)address % (size_t)getpagesize();
    return msync((void *)page, 1, MS_ASYNC) == 0;
}
