"""The same rows on 1, 2, 4 and so on up to all CPUs: a table and a chart."""

import os
from collections.abc import Iterator, Mapping

from .results import Results
from .svg import BLUE, GREEN, INK, ORANGE, WIDTH, Drawing, LogAxis
from .table import figure

COLOURS = (BLUE, INK, ORANGE, GREEN, "#a371f7", "#db61a2")
PANEL_HEIGHT = 190

Sweep = Mapping[int, Results]  # by the number of CPUs
Curves = dict[str, dict[int, float]]  # each implementation's medians, by the same


def cpu_counts() -> Iterator[int]:
    """While each count is the current one, this process and its children have that many."""
    cpus = sorted(os.sched_getaffinity(0))
    powers = (2**power for power in range(len(cpus).bit_length()))
    for count in sorted({*powers, len(cpus)}):
        os.sched_setaffinity(0, cpus[:count])
        yield count


def curves_by_title(sweep: Sweep) -> dict[str, Curves]:
    rows: dict[str, Curves] = {}
    for count, results in sweep.items():
        for result in results.rows:
            for series in result.series:
                if series.median is not None:
                    curves = rows.setdefault(f"{result.row.name}, {result.unit}", {})
                    curves.setdefault(series.implementation.name, {})[count] = series.median
    return rows


def lines(sweep: Sweep) -> Iterator[str]:
    yield f"{'CPUs':14}" + "".join(f"{count:9}" for count in sweep)
    for title, curves in curves_by_title(sweep).items():
        yield title
        for name, curve in curves.items():
            cells = (figure(curve[count]) if count in curve else "-" for count in sweep)
            yield f"  {name:12}" + "".join(cell.rjust(9) for cell in cells)


def draw_panel(drawing: Drawing, top: float, sweep: Sweep, curves: Curves) -> None:
    figures = [max(each, 0.01) for curve in curves.values() for each in curve.values()]
    bottom = top + PANEL_HEIGHT - 60
    across = LogAxis(1, max(2, *sweep), 80, WIDTH - 140)
    up = LogAxis(min(figures) / 1.2, max(figures) * 1.2, bottom, top)
    for count in sweep:
        drawing.line([(across(count), top), (across(count), bottom)])
        drawing.text(across(count), bottom + 16, str(count), "middle")
    for mark in (min(figures), max(figures)):
        drawing.text(70, up(mark) + 4, figure(mark), "end")
    for number, (name, curve) in enumerate(curves.items()):
        colour = COLOURS[number % len(COLOURS)]
        points = [(across(count), up(median)) for count, median in curve.items()]
        drawing.line(points, colour, 'stroke-width="2"')
        for x, y in points:
            drawing.bar(x - 4, x + 4, y, colour)
        drawing.text(WIDTH - 120, top + 10 + 16 * number, name, colour=colour)


def chart(sweep: Sweep) -> str:
    setting = sweep[max(sweep)].setting
    drawing = Drawing("Each row by the number of CPUs",
                      f"Medians of {setting.runs} on {setting.hardware}. Lower is better.")
    top = 70
    for title, curves in curves_by_title(sweep).items():
        drawing.text(10, top, title, style='font-weight="bold"')
        draw_panel(drawing, top + 12, sweep, curves)
        top += PANEL_HEIGHT
    return drawing.finish(top)
