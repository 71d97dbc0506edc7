"""Results as a table for the docs: one line for each row."""

from collections.abc import Iterator

from .implementations import Role
from .results import REFERENCE_PEER, Results, RowResult, Series
from .rows import NO_TARGET
from .table import figure, ratio

OURS = {"native": "ringq", "ffrt_f": "FFRT `_f`", "ffrt_header": "FFRT header",
        "ffrt_cpp": "FFRT C++"}
HEADINGS = ("Row", "Unit", *OURS.values(), REFERENCE_PEER, "Best other",
            "Floor", "Lead", "Target")


def median(series: Series | None) -> str:
    if series is None:
        return ""
    if series.median is None:
        return "skipped" if series.skipped else "FAILED"
    memory = series.details.get("bytes")
    return figure(series.median) + (f", {memory:.0f} B" if memory else "")


def with_spread(series: Series | None) -> str:
    if series is None or series.median is None:
        return median(series)
    low, high = min(series.figures), max(series.figures)
    return f"**{median(series)}** ({figure(low)}-{figure(high)})"


def best_other(result: RowResult) -> str:
    others = [(value, name) for name, value in result.peers.items()
              if name != REFERENCE_PEER]
    return f"{min(others)[1]} {figure(min(others)[0])}" if others else ""


def verdict(result: RowResult) -> str:
    if result.row.target is NO_TARGET:
        return ""
    met = {series.implementation.name: result.compare(series).target_met
           for series in result.series
           if series.implementation.role is Role.JUDGED}
    missed = [OURS[name] for name in met if met[name] is False]
    if missed:
        text = "**missed**" + ("" if len(missed) == len(met) else f" by {missed[0]}")
    else:
        text = "met" if met and all(met.values()) else "unknown"
    return f"{result.row.target}: {text}"


def cells(result: RowResult) -> list[str]:
    native, *faces = (result.of(name) for name in OURS)
    floor, lead = median(result.of("floor")), ""
    if native:
        comparison = result.compare(native)
        if comparison.times_floor:
            floor += f" ({ratio(comparison.times_floor)})"
        if comparison.to_best_peer:
            lead = ratio(comparison.to_best_peer)
    return [f"`{result.row.name}`: {result.row.summary}", result.unit,
            with_spread(native), *map(median, faces),
            median(result.of(REFERENCE_PEER)), best_other(result), floor, lead,
            verdict(result)]


def lines(results: Results) -> Iterator[str]:
    yield f"| {' | '.join(HEADINGS)} |"
    yield "|---|---|" + "--:|" * (len(HEADINGS) - 3) + "---|"
    for result in results.rows:
        yield f"| {' | '.join(cells(result))} |"
    setting = results.setting
    peers = sorted({name for result in results.rows for name in result.peers})
    yield ""
    yield (f"Medians of {setting.runs}, with ringq's range; lower is better. "
           "Lead is the best peer's figure over ringq's.")
    yield "Beside a floor stands ringq's figure over it."
    yield f"`{setting.command}` on {setting.hardware}."
    if peers:
        versions = (f"{name} {setting.versions[name]}" for name in peers)
        yield f"Peers: {', '.join(versions)}."
    if setting.skipped:
        yield f"Skipped: {', '.join(setting.skipped)}."
