"""Results as JSON, with what is needed to repeat them."""

import dataclasses
import json
import os
import platform
import re
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from .builds import BuildError, Driver, run
from .results import RowResult, Series


def commit() -> str | None:
    try:
        return run("git", "describe", "--always", "--dirty")
    except (BuildError, FileNotFoundError):  # an unpacked release
        return None


def machine() -> dict[str, object]:
    model = re.search(r"^model name\s*: (.*)",
                      Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return {
        "cpu": model[1] if model else platform.machine(),
        "usable_cpus": len(os.sched_getaffinity(0)),
        "kernel": platform.release(),
        "root": os.geteuid() == 0,  # decides which nice values are allowed
    }


def series_entry(result: RowResult, series: Series) -> dict[str, object]:
    return {
        "role": series.implementation.role.value,
        "median": series.median,
        **dataclasses.asdict(result.compare(series)),
        "failure": series.failure,
        "skipped": series.skipped,
        "runs": [{"figure": sample.figure, **sample.details}
                 for sample in series.samples],
    }


def row_entry(result: RowResult) -> dict[str, object]:
    return {
        "summary": result.row.summary,
        "unit": result.unit,
        "target": str(result.row.target),
        "limit": result.limit,
        "implementations": {
            series.implementation.name: series_entry(result, series)
            for series in result.series},
    }


def write(path: Path, results: Sequence[RowResult], scale: float,
          drivers: Mapping[str, Driver], skipped: Mapping[str, str]) -> None:
    document = {
        "time": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()),
        "commit": commit(),
        "machine": machine(),
        "scale": scale,
        "settings": {name: value for name, value in os.environ.items()
                     if name.startswith("RINGQ_")},
        "versions": {name: each.version for name, each in drivers.items()},
        "skipped": skipped,
        "rows": {result.row.name: row_entry(result) for result in results},
    }
    path.write_text(json.dumps(document, indent=1) + "\n")
