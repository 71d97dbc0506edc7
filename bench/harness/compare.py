"""Two files of results side by side."""

from collections.abc import Iterator

from .results import Results, Series
from .table import figure

LAYOUT = "{:22}{:14}{:>10}{:>10}{:>9}  {}"
LEAST_RUNS = 3


def verdict(old: Series, new: Series) -> str:
    if min(len(old.samples), len(new.samples)) < LEAST_RUNS:
        return ""
    if max(new.figures) < min(old.figures):
        return "better"
    return "WORSE" if min(new.figures) > max(old.figures) else ""


def cells(old: Series | None, new: Series | None) -> list[str]:
    before, after = (series.median if series else None for series in (old, new))
    shown = ["-" if value is None else figure(value) for value in (before, after)]
    if not old or not new or before is None or after is None:
        return [*shown, "", ""]
    change = f"{(after - before) / abs(before):+.0%}" if before else ""
    return [*shown, change, verdict(old, new)]


def by_name(results: Results) -> dict[tuple[str, str], Series]:
    return {(result.row.name, series.implementation.name): series
            for result in results.rows for series in result.series}


def lines(old: Results, new: Results) -> Iterator[str]:
    before, after = by_name(old), by_name(new)
    yield LAYOUT.format("", "", "old", "new", "change", "").rstrip()
    for key in {**after, **before}:
        yield LAYOUT.format(*key, *cells(before.get(key), after.get(key))).rstrip()
    yield ""
    yield (f"Lower is better. A verdict needs {LEAST_RUNS} runs on each side, "
           "and ranges that do not overlap.")
    yield "Where a peer has moved too, so has the machine."
    for name in ("machine", "scale", "environment"):
        was, now = getattr(old.setting, name), getattr(new.setting, name)
        if was != now:
            yield f"The {name} differs: {was} then, {now} now."
