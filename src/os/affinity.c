/* affinity.c - reads lists of CPUs, as the kernel writes them. */
#include "os/affinity.h"

#include "base/text.h"

#include <stdlib.h>

/* Move *@text past a number and the spaces around it. Return: -1 if that is no CPU's. */
static int read_cpu(const char **text)
{
    const char *digits = rq_skip_spaces(*text);
    if (*digits < '0' || *digits > '9')
        return -1;
    char *end;
    unsigned long cpu = strtoul(digits, &end, 10);
    *text = rq_skip_spaces(end);
    return cpu < RQ_CPUS_MAX ? (int)cpu : -1;
}

int rq_affinity_parse(struct rq_affinity *mask, const char *list)
{
    *mask = (struct rq_affinity){0};
    for (;; list++) {
        int first = read_cpu(&list), last = first;
        if (*list == '-') {
            list++;
            last = read_cpu(&list);
        }
        if (first < 0 || last < first)
            return 0;
        for (int cpu = first; cpu <= last; cpu++)
            CPU_SET_S((size_t)cpu, sizeof *mask, mask->sets);
        if (*list != ',')
            return *list ? 0 : CPU_COUNT_S(sizeof *mask, mask->sets);
    }
}
