"""Build, measure, report. Progress goes to stderr and the table to stdout."""

import sys
from pathlib import Path

from . import charts, compare, json_file, markdown, options, runner, scaling, table
from .builds import Driver, Unavailable
from .command import build_helpers, run_main
from .implementations import Role
from .results import Results, RowResult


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
    build_helpers(chosen.rows, chosen.build_dir)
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


def report(results: Results, json_path: Path) -> None:
    """Print the table, and write the other forms beside the JSON."""
    print(*table.lines(results), sep="\n", flush=True)
    forms = {".md": "\n".join(markdown.lines(results)) + "\n",
             "-ratios.svg": charts.ratios(results),
             "-urgent.svg": charts.urgent(results)}
    for ending, text in forms.items():
        path = json_path.with_name(json_path.stem + ending)
        if text:
            path.write_text(text, encoding="utf-8")
            progress(f"Wrote {path}")
        else:
            path.unlink(missing_ok=True)  # an earlier run's


def measure_and_report(chosen: options.Options, drivers: dict[str, Driver],
                       skipped: dict[str, str], json_path: Path) -> Results:
    setting = json_file.current_setting(chosen.runs, chosen.scale, drivers, skipped)
    results = Results(setting, measure(chosen, drivers))
    json_file.write(json_path, results)
    report(results, json_path)
    progress(f"Wrote {json_path}")
    return results


def measure_scaling(chosen: options.Options, drivers: dict[str, Driver],
                    skipped: dict[str, str]) -> list[Results]:
    stem = chosen.json_path.with_suffix("")
    sweep = {}
    for count in scaling.cpu_counts():
        print(f"CPUs: {count}", flush=True)
        sweep[count] = measure_and_report(chosen, drivers, skipped,
                                          Path(f"{stem}-{count}cpu.json"))
    print(*scaling.lines(sweep), sep="\n", flush=True)
    chart = Path(f"{stem}-scaling.svg")
    chart.write_text(scaling.chart(sweep), encoding="utf-8")
    progress(f"Wrote {chart}")
    return list(sweep.values())


def main() -> int:
    chosen = options.parse()
    if chosen.compare:
        print(*compare.lines(*map(json_file.read, chosen.compare)), sep="\n")
        return 0
    if chosen.show:
        saved = json_file.read(chosen.show)
        report(Results(saved.setting, [r for r in saved.rows if r.row in chosen.rows]),
               chosen.show)
        return 0
    drivers, skipped = build(chosen)
    if chosen.build_only:
        print(*(driver.path for driver in drivers.values()), sep="\n")
        return 0
    every = (measure_scaling(chosen, drivers, skipped) if chosen.scaling else
             [measure_and_report(chosen, drivers, skipped, chosen.json_path)])
    return int(any(series.failure for results in every
                   for result in results.rows for series in result.series))


if __name__ == "__main__":
    run_main("scripts/bench", main)
