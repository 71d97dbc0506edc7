"""Runs the drivers: interleaved, each run in a fresh process."""

import os
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence

from .builds import Driver
from .implementations import Implementation
from .results import RowResult, Sample, Series
from .rows import Row

# A lost task shows as a driver that never ends.
TIME_LIMIT_SECONDS = 30

EXIT_SKIPPED = 77


class RunFailed(Exception):
    """A driver's check failed, or it crashed or hung."""


class RunSkipped(Exception):
    """The machine lacks what the row needs."""


def parse_output(output: str, row: Row) -> Sample:
    """Read "ROW FIGURE UNIT [NAME=FIGURE...]", and any samples after that line."""
    try:
        line, _, samples = output.partition("\n")
        name, figure, unit, *rest = line.split()
        if name != row.workload:
            raise ValueError(name)
        pairs = (word.split("=") for word in rest)
        details = {key: float(value) for key, value in pairs}
        items = int(details.pop("items", 0)) or None
        return Sample(float(figure), unit, details, items,
                      tuple(map(float, samples.split())))
    except ValueError:
        raise RunFailed(f"unexpected output {output!r}") from None


def run_once(driver: Driver, environment: Mapping[str, str], row: Row,
             scale: float, tool: Sequence[str] = ()) -> Sample:
    """`tool` is a command to run the driver under."""
    time_limit = TIME_LIMIT_SECONDS * max(1, scale)
    try:
        result = subprocess.run(
            [*tool, driver.path, row.workload, str(scale)],
            stdin=subprocess.DEVNULL,
            env={**os.environ, **environment, **row.environment},
            capture_output=True, text=True, errors="replace",
            timeout=time_limit)
    except subprocess.TimeoutExpired:
        raise RunFailed(f"not done after {time_limit:g} s") from None
    if result.returncode == EXIT_SKIPPED:
        raise RunSkipped(result.stdout.strip())
    if result.returncode:
        status = (signal.strsignal(-result.returncode) if result.returncode < 0
                  else f"exit status {result.returncode}")
        raise RunFailed(f"{status}: {result.stderr}".strip(": \n"))
    sys.stderr.write(result.stderr)
    return parse_output(result.stdout, row)


def measure_row(row: Row, implementations: Sequence[Implementation],
                drivers: Mapping[str, Driver], runs: int,
                scale: float) -> RowResult:
    everyone = [Series(each) for each in implementations if each.runs(row)]
    for run in range(runs if everyone else 0):
        # Take turns at going first, so that none always follows another.
        first = run % len(everyone)
        for series in everyone[first:] + everyone[:first]:
            if series.has_ended:
                continue
            implementation = series.implementation
            try:
                series.samples.append(
                    run_once(drivers[implementation.name],
                             implementation.environment, row, scale))
            except RunFailed as failure:
                series.failure = str(failure)
            except RunSkipped as reason:
                series.skipped = str(reason)
            print("!" if series.failure else ".", end="", file=sys.stderr,
                  flush=True)
    return RowResult(row, everyone)
