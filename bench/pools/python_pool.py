#!/usr/bin/env python3
"""python_pool.py ROW [SCALE]: the isolated rows on multiprocessing.Pool."""

import multiprocessing
import os
import sys
import time

UNITS = 20000


def result_for(number: int) -> int:
    return 2 * number + 1


def main(row: str, scale: str = "1") -> None:
    count = max(1, int(UNITS * float(scale)))
    cpus = len(os.sched_getaffinity(0))
    with multiprocessing.get_context("fork").Pool(cpus) as pool:
        pool.map(result_for, range(200 * cpus), chunksize=1)  # starting is no part of a row
        start = time.monotonic_ns()
        if row == "isolated":
            total = sum(pool.imap_unordered(result_for, range(count), chunksize=1))
        elif row == "isolated_round_trip":
            total = sum(pool.apply(result_for, (number,)) for number in range(count))
        else:
            sys.exit(f"there is no row {row}")
        elapsed = time.monotonic_ns() - start
    if total != count * count:
        sys.exit("the results do not add up")
    print(f"{row} {elapsed / count:.2f} ns/unit items={count}")


if __name__ == "__main__":
    main(*sys.argv[1:])
