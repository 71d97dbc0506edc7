/* The command line of a thread pool's driver, which has one row: `DRIVER batch [SCALE]`. */
#include "pools/work.h"

#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int main(int argc, char **argv)
{
    double scale = argc == 3 ? strtod(argv[2], NULL) : 1;
    require(argc >= 2 && argc <= 3 && strcmp(argv[1], "batch") == 0 && scale > 0,
            "usage: %s batch [SCALE]", argv[0]);
    if (getenv("BENCH_UNPRIVILEGED"))
        drop_privileges();
    cpu_set_t cpus;
    require(!sched_getaffinity(0, sizeof cpus, &cpus), "sched_getaffinity: %m");
    size_t count = BATCH_UNITS * scale >= 1 ? (size_t)(BATCH_UNITS * scale) : 1;
    printf("batch %.2f ns/unit\n", (double)time_pool(count, CPU_COUNT(&cpus)) / (double)count);
    return 0;
}
