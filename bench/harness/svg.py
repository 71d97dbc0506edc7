"""The few shapes that the charts are made of."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from html import escape

# Mid-tones, which show on white and on black alike: a page's theme need not be the browser's.
INK = "#767d86"
BLUE, ORANGE, GREEN = "#2f81f7", "#d4700a", "#1f9d6b"

WIDTH = 760


@dataclass(frozen=True)
class LogAxis:
    low: float
    high: float
    start: float  # the position of `low`
    end: float

    def __call__(self, value: float) -> float:
        share = math.log(max(value, self.low) / self.low, self.high / self.low)
        return round(self.start + share * (self.end - self.start), 1)


class Drawing:
    def __init__(self, title: str, subtitle: str) -> None:
        self.title = title
        self.parts: list[str] = []
        self.text(10, 20, title, style='font-size="16" font-weight="bold"')
        self.text(10, 40, subtitle)

    def text(self, x: float, y: float, text: str, anchor: str = "start",
             colour: str = INK, style: str = "") -> None:
        self.parts.append(f'<text x="{x:g}" y="{y:g}" text-anchor="{anchor}" '
                          f'fill="{colour}" {style}>{escape(text)}</text>')

    def line(self, points: Iterable[tuple[float, float]], colour: str = INK,
             style: str = 'stroke-opacity=".3"') -> None:
        path = " ".join(f"{x:g},{y:g}" for x, y in points)
        self.parts.append(
            f'<polyline points="{path}" fill="none" stroke="{colour}" {style}/>')

    def bar(self, start: float, end: float, y: float, colour: str) -> None:
        self.line([(start, y), (end, y)], colour, 'stroke-width="9"')

    def finish(self, height: float) -> str:
        return "\n".join([
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" '
            f'height="{height:g}" viewBox="0 0 {WIDTH} {height:g}" role="img" '
            'font-family="sans-serif" font-size="13">',
            f"<title>{escape(self.title)}</title>", *self.parts, "</svg>\n"])
