"""Results as JSON, with what is needed to repeat them."""

import dataclasses
import json
import os
import platform
import re
import shlex
import sys
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .builds import BuildError, Driver, run
from .implementations import IMPLEMENTATIONS
from .results import Results, RowResult, Sample, Series, Setting
from .rows import ROWS


class BadFile(Exception):
    """It is not one that write() made."""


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
        "memory_gib": round(os.sysconf("SC_PHYS_PAGES")
                            * os.sysconf("SC_PAGE_SIZE") / 2**30),
        "kernel": platform.release(),
        "root": os.geteuid() == 0,  # decides which nice values are allowed
    }


def current_setting(runs: int, scale: float, drivers: Mapping[str, Driver],
                    skipped: dict[str, str]) -> Setting:
    return Setting(
        shlex.join(["scripts/bench", *sys.argv[1:]]),
        time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()),
        commit(), machine(), runs, scale,
        {name: value for name, value in os.environ.items()
         if name.startswith("RINGQ_")},
        {name: each.version for name, each in drivers.items()}, skipped)


def series_entry(result: RowResult, series: Series) -> dict[str, object]:
    return {
        "role": series.implementation.role.value,
        "median": series.median,
        **dataclasses.asdict(result.compare(series)),
        "failure": series.failure,
        "skipped": series.skipped,
        "runs": [dataclasses.asdict(sample) for sample in series.samples],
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


def write(path: Path, results: Results) -> None:
    document = {
        "setting": dataclasses.asdict(results.setting),
        "rows": {result.row.name: row_entry(result) for result in results.rows},
    }
    path.write_text(json.dumps(document, indent=1) + "\n")


def read_series(entries: Mapping[str, Any]) -> list[Series]:
    return [Series(each, [Sample(**sample) for sample in entry["runs"]],
                   entry["failure"], entry["skipped"])
            for each in IMPLEMENTATIONS if (entry := entries.get(each.name))]


def read(path: Path) -> Results:
    """Rows and implementations that no longer exist are left out."""
    try:
        document = json.loads(path.read_text())
        return Results(Setting(**document["setting"]), [
            RowResult(row, read_series(entry["implementations"]))
            for row in ROWS if (entry := document["rows"].get(row.name))])
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise BadFile(f"{path} is not a file of results: {error!r}") from None
