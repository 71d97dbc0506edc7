"""Build, measure, report. Progress goes to stderr and the table to stdout."""

import sys

from . import json_file, options, runner, table
from .builds import BuildError, Driver, Unavailable, in_tree
from .implementations import Role
from .results import RowResult


def progress(text: str, end: str = "\n") -> None:
    print(text, end=end, file=sys.stderr, flush=True)


def build(chosen: options.Options) -> tuple[dict[str, Driver], dict[str, str]]:
    """Return the drivers, and the reason for each peer that is skipped."""
    drivers: dict[str, Driver] = {}
    skipped: dict[str, str] = {}
    chosen.build_dir.mkdir(parents=True, exist_ok=True)
    for each in chosen.implementations:
        if not any(each.runs(row) for row in chosen.rows):
            continue
        progress(f"Building {each.name}")
        try:
            drivers[each.name] = each.build(chosen.build_dir)
        except Unavailable as reason:
            if each.role is not Role.PEER:
                raise
            progress(f"Skipping {each.name}: {reason}")
            skipped[each.name] = str(reason)
    if any(row.name.startswith("echo_") for row in chosen.rows):
        in_tree("echo-client")(chosen.build_dir)  # every server runs it
    if not drivers:
        raise Unavailable("no chosen implementation can run a chosen row")
    return drivers, skipped


def measure(chosen: options.Options,
            drivers: dict[str, Driver]) -> list[RowResult]:
    built = [each for each in chosen.implementations if each.name in drivers]
    rows = [row for row in chosen.rows if any(i.runs(row) for i in built)]
    results = []
    for number, row in enumerate(rows, 1):
        progress(f"[{number:2}/{len(rows)}] {row.name:20}", end="")
        results.append(
            runner.measure_row(row, built, drivers, chosen.runs, chosen.scale))
        progress("")
    return results


def main() -> int:
    chosen = options.parse()
    drivers, skipped = build(chosen)
    if chosen.build_only:
        print(*(driver.path for driver in drivers.values()), sep="\n")
        return 0
    results = measure(chosen, drivers)
    print(*table.lines(results, skipped), sep="\n", flush=True)
    json_file.write(chosen.json_path, results, chosen.scale, drivers, skipped)
    progress(f"Wrote {chosen.json_path}")
    return int(any(s.failure for result in results for s in result.series))


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (BuildError, Unavailable, OSError) as error:
        sys.exit(f"scripts/bench: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
