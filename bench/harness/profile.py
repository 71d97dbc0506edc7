"""The program behind scripts/profile: three runs of one row, each under one of perf's tools."""

import argparse
import collections
import re
import subprocess
from collections.abc import Callable, Iterable
from pathlib import Path

from . import options
from .builds import need_package, need_program
from .command import build_helpers, run_main
from .implementations import IMPLEMENTATIONS
from .results import Sample
from .rows import ROWS
from .runner import RunFailed, run_once

COUNTERS = ("task-clock", "context-switches", "cpu-migrations", "page-faults",
            "cycles", "instructions", "branch-misses", "cache-misses")
FLAME_GRAPH = "/usr/share/perl5/Devel/NYTProf/flamegraph.pl"
SHOWN = 12

Run = Callable[[list[str]], Sample]  # runs the row under perf with these arguments


def print_counts(title: str, counts: Iterable[tuple[str, float | None]], sample: Sample) -> None:
    print(f"\n{title:28}{'in all':>14}" + (f"{'per task':>14}" if sample.items else ""))
    for name, count in counts:
        if count is None:
            print(f"  {name:26}{'not available':>14}")
        else:
            share = f"{count / sample.items:14.5f}" if sample.items else ""
            print(f"  {name:26}{count:14.0f}{share}")


def counters(run: Run, stem: str) -> None:
    path = Path(f"{stem}.stat")
    sample = run(["stat", "-x", ";", "-e", ",".join(COUNTERS), "-o", str(path)])
    print(f"{sample.figure:g} {sample.unit}. Counts are of the whole process, set-up included.")
    counts = []
    for value, unit, name in re.findall(r"^(.*?);(.*?);(.*?);", path.read_text(), re.MULTILINE):
        in_ms = unit == "msec"
        counts.append((f"{name}, ns" if in_ms else name,
                       None if value.startswith("<") else float(value) * (1e6 if in_ms else 1)))
    print_counts("Counters", counts, sample)


def system_calls(run: Run, stem: str) -> None:
    path = Path(f"{stem}.calls")
    sample = run(["trace", "--summary", "--mmap-pages", "4096", "-o", str(path)])
    calls: collections.Counter[str] = collections.Counter()
    for name, count in re.findall(r"^ +(\w+) +(\d+) +\d+ +\d+\.", path.read_text(), re.MULTILINE):
        calls[name] += int(count)
    print_counts("System calls", [("all", calls.total()), *calls.most_common(SHOWN)], sample)


def fold(script: str) -> collections.Counter[str]:
    """Count the stacks that `perf script -F comm,ip,sym` prints."""
    stacks: collections.Counter[str] = collections.Counter()
    for record in filter(str.strip, script.split("\n\n")):
        thread, *frames = record.strip().splitlines()
        names = [frame.strip().partition(" ")[2] for frame in reversed(frames)]
        stacks[";".join([re.sub(r"-\d+$", "", thread.strip()), *names])] += 1
    return stacks


def output_of(command: list[str], text: str = "") -> str:
    result = subprocess.run(command, input=text, capture_output=True, text=True, errors="replace")
    if result.returncode:
        raise RunFailed(f"{command[0]}: {result.stderr.strip()}")
    return result.stdout


def flame_graph(run: Run, stem: str) -> None:
    data, picture = f"{stem}.data", Path(f"{stem}.svg")
    run(["record", "--quiet", "-F", "4999", "--call-graph", "dwarf,4096", "-o", data])
    stacks = fold(output_of(["perf", "script", "--no-inline", "-F", "comm,ip,sym", "-i", data]))
    if not stacks:
        raise RunFailed("perf took no samples; use a larger --scale")
    leaves: collections.Counter[str] = collections.Counter()
    for stack, count in stacks.items():
        leaves[stack.rpartition(";")[2]] += count
    print(f"\nFunctions' own time, in {leaves.total()} samples")
    for name, count in leaves.most_common(SHOWN):
        print(f"  {count / leaves.total():6.1%}  {name}")
    picture.write_text(output_of(["perl", FLAME_GRAPH, "--title", Path(stem).name],
                                 "".join(f"{stack} {n}\n" for stack, n in stacks.items())))
    print(f"\nFlame graph: {picture}")


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="scripts/profile", description="Show perf's counters, the system calls per task "
        "and a flame graph for one row of scripts/bench. Tracing system calls needs root.")
    parser.add_argument("row", metavar="ROW")
    parser.add_argument("-i", "--implementation", default="native", metavar="NAME",
                        help="default: native")
    options.add_shared_options(parser)
    args = parser.parse_args()
    rows = options.choose(parser, "row", [args.row], ROWS, {})
    chosen = options.choose(parser, "implementation", [args.implementation], IMPLEMENTATIONS, {})
    if len(rows) != 1 or len(chosen) != 1:
        parser.error("name one row and one implementation")
    row, implementation = rows[0], chosen[0]
    if not implementation.runs(row):
        parser.error(f"{implementation.name} does not run {row.name}")

    build_dir = args.build_dir.resolve()
    (build_dir / "profiles").mkdir(parents=True, exist_ok=True)
    need_program("perf", "linux-perf", build_dir)
    need_package("libdevel-nytprof-perl", build_dir)
    driver = implementation.build(build_dir)
    build_helpers(rows, build_dir)

    def run(arguments: list[str]) -> Sample:
        return run_once(driver, implementation.environment, row, args.scale,
                        ["env", "LC_ALL=C", "perf", *arguments, "--"])

    failed = False
    for part in (counters, system_calls, flame_graph):
        try:
            part(run, str(build_dir / "profiles" / f"{row.name}-{implementation.name}"))
        except RunFailed as failure:
            print(f"\nNo {part.__name__.replace('_', ' ')}: {failure}")
            failed = True
    return int(failed)


if __name__ == "__main__":
    run_main("scripts/profile", main)
