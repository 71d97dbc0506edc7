"""Results as a table for a terminal."""

import textwrap
from collections.abc import Iterator

from .implementations import Role
from .results import REFERENCE_PEER, Results, RowResult, Series
from .rows import NO_TARGET

HEADINGS = ("", "median", "min", "max", f"vs {REFERENCE_PEER}",
            "vs best peer", "x floor", "target")
WIDTHS = (14, 9, 9, 9, 16, 14, 9, 9)
VERDICTS = {True: "met", False: "MISSED", None: "unknown"}
LEGEND = ("Lower is better. A ratio is the peer's median over this one's, "
          "so above 1 is a win.\n\"x floor\" is this one's over the floor's.")


def figure(value: float) -> str:
    return f"{value:.1f}" if value < 1000 else f"{value:.0f}"


def ratio(value: float | None) -> str:
    return "-" if value is None else f"{value:.2f}x"


def columns(name: str, *cells: str) -> str:
    padded = (cell.rjust(width) for cell, width in zip(cells, WIDTHS[1:]))
    return (name.ljust(WIDTHS[0]) + "".join(padded)).rstrip()


def series_line(result: RowResult, series: Series) -> str:
    name = f"  {series.implementation.name}"
    if series.skipped:
        return f"{name:{WIDTHS[0]}}skipped: {series.skipped}"
    if series.median is None:
        return f"{name:{WIDTHS[0]}}FAILED: {series.failure}"
    cells = [figure(series.median), figure(min(series.figures)),
             figure(max(series.figures))]
    comparison = result.compare(series)
    if series.implementation.role in (Role.JUDGED, Role.BESIDE):
        cells += [ratio(comparison.to_reference),
                  ratio(comparison.to_best_peer), ratio(comparison.times_floor)]
    if (series.implementation.role is Role.JUDGED
            and result.row.target is not NO_TARGET):
        cells.append(VERDICTS[comparison.target_met])
    return columns(name, *cells)


def detail_lines(series: Series) -> list[str]:
    text = "  ".join(f"{name}={figure(value)}"
                     for name, value in series.details.items())
    indent = " " * 6
    return textwrap.wrap(text, sum(WIDTHS), initial_indent=indent,
                         subsequent_indent=indent)


def lines(results: Results) -> Iterator[str]:
    yield columns(*HEADINGS)
    for result in results.rows:
        row = result.row
        limit = "" if result.limit is None else f" ({figure(result.limit)})"
        yield f"{row.name}, {result.unit}; target: {row.target}{limit}"
        for series in result.series:
            yield series_line(result, series)
            if row.detailed:
                yield from detail_lines(series)
    yield ""
    yield LEGEND
    for name, reason in results.setting.skipped.items():
        yield f"Skipped {name}: {reason}"
