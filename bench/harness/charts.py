"""Results as SVG charts. Each function returns None if they hold nothing for it."""

import math

from .results import REFERENCE_PEER, Results, RowResult
from .svg import BLUE, GREEN, ORANGE, WIDTH, Drawing, LogAxis

BARS = (("native", "ringq", BLUE), ("ffrt_f", "its FFRT C face", GREEN))
CURVES = (("urgent", "native", "ringq", BLUE),
          ("urgent_user", "native", "ringq, unprivileged", GREEN),
          ("urgent", REFERENCE_PEER, REFERENCE_PEER, ORANGE))
ROW_HEIGHT = 28
DASHED = 'stroke-width="2" stroke-dasharray="3 2"'


def leads(result: RowResult) -> list[tuple[float, str]]:
    """The ratio and colour of each of the row's bars."""
    return [(lead, colour) for name, _, colour in BARS
            if (series := result.of(name))
            and (lead := result.compare(series).to_best_peer)]


def draw_row(drawing: Drawing, axis: LogAxis, y: float, result: RowResult) -> None:
    best = min(result.peers, key=result.peers.__getitem__)
    drawing.text(125, y + 4, result.row.name, "end")
    drawing.text(WIDTH - 10, y + 4, best, "end")
    bars = leads(result)
    for number, (lead, colour) in enumerate(bars):
        drawing.bar(axis(1), axis(lead), y + 10 * number - 5 * (len(bars) - 1), colour)
        drawing.text(WIDTH - 150 + 50 * number, y + 4,
                     f"{lead:.{2 if lead < 10 else 0}f}×", "end", colour)
    if result.limit:
        target = result.peers[best] / result.limit
        drawing.line([(axis(target), y - 13), (axis(target), y + 13)], ORANGE,
                     'stroke-width="2"')


def ratios(results: Results) -> str | None:
    rows = [result for result in results.rows if leads(result)]
    if not rows:
        return None
    every = [lead for result in rows for lead, _ in leads(result)]
    every += [min(r.peers.values()) / r.limit for r in rows if r.limit]
    powers = range(math.floor(math.log2(min(0.5, *every))),
                   math.ceil(math.log2(max(4, *every))) + 1)
    axis = LogAxis(2.0**powers[0], 2.0**powers[-1], 140, WIDTH - 210)
    drawing = Drawing("How many times better than the best peer",
                      f"Medians of {results.setting.runs} on {results.setting.hardware}. "
                      "Left of 1× is a loss.")
    top, bottom = 78, 78 + ROW_HEIGHT * len(rows)
    for left, (_, label, colour) in zip((140, 210, 350), (*BARS, ("", "target", ORANGE))):
        drawing.bar(left, left + (2 if label == "target" else 12), 62, colour)
        drawing.text(left + 17, 66, label)
    drawing.text(WIDTH - 10, 66, "best peer", "end", style='font-weight="bold"')
    for power in powers:
        x = axis(2.0**power)
        drawing.line([(x, top), (x, bottom)], style=f'stroke-opacity="{0.3 if power else 1}"')
        if power % math.ceil(len(powers) / 10) == 0:
            drawing.text(x, bottom + 16, f"{2**power}×" if power >= 0 else f"1/{2**-power}",
                         "middle")
    for number, result in enumerate(rows):
        draw_row(drawing, axis, top + ROW_HEIGHT * (number + 0.5), result)
    return drawing.finish(bottom + 26)


def pooled(results: Results, row: str, implementation: str) -> list[float]:
    """The samples of all runs, in order."""
    return sorted(value for result in results.rows if result.row.name == row
                  if (series := result.of(implementation))
                  for sample in series.samples for value in sample.distribution)


def duration(microseconds: float) -> str:
    return (f"{microseconds:.0f} µs" if microseconds < 1000
            else f"{microseconds / 1000:.4g} ms")


def urgent(results: Results) -> str | None:
    """Delay by percentile. The axis is logarithmic in the share of slower requests."""
    curves = [(label, colour, samples) for row, name, label, colour in CURVES
              if (samples := pooled(results, row, name))]
    if not curves:
        return None
    powers = range(1, math.ceil(math.log10(max(100, *(s[-1] for _, _, s in curves)))) + 1)
    one_in = LogAxis(1, 1000, 70, WIDTH - 30)
    delay = LogAxis(10, 10**powers[-1], 340, 80)
    drawing = Drawing("How long urgent requests are held up by background work",
                      f"{len(curves[0][2]):,} requests beside 8 busy tasks, "
                      f"on {results.setting.hardware}")
    for power in powers:
        y = delay(10**power)
        drawing.line([(one_in.start, y), (one_in.end, y)])
        drawing.text(one_in.start - 8, y + 4, duration(10**power), "end")
    for rarity in (2, 10, 100, 1000):
        x = one_in(rarity)
        drawing.line([(x, delay.start), (x, delay.end)])
        drawing.text(x, delay.start + 18, f"{100 - 100 / rarity:g}%", "middle")
    drawing.text(WIDTH / 2, delay.start + 38, "share of requests held up for less", "middle")
    rarities = [1000 ** (step / 150) for step in range(151)]
    for number, (label, colour, samples) in enumerate(curves):
        style = DASHED if colour == GREEN else 'stroke-width="2.5"'
        drawing.line([(one_in(r), delay(samples[int(len(samples) * (1 - 1 / r))]))
                      for r in rarities], colour, style)
        x = one_in.start + 190 * number
        drawing.line([(x, 62), (x + 20, 62)], colour, style)
        drawing.text(x + 26, 66, label, colour=colour)
    return drawing.finish(delay.start + 50)
