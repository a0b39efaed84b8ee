"""Draws a profiler's Chrome trace as Perfetto would: a band for the host and one for the device.

Usage: timeline_chart.py < trace.json > timeline.svg
"""

import json
import sys
from html import escape
from typing import NamedTuple

WIDTH, MARGIN, ROW, CHARACTER = 900, 50, 20, 6.2
COLOURS = {"scope": "#bcd9ee", "command": "#f0b27a", "call": "#a9dfbf", "build": "#f1948a"}


class Slice(NamedTuple):
    start: float
    end: float
    name: str
    category: str


def nested(slices: list[Slice]) -> list[tuple[int, Slice]]:
    """Each slice with the number of those that it lies inside."""
    ends: list[float] = []
    placed = []
    for own in sorted(slices, key=lambda own: (own.start, -own.end, own.category != "scope")):
        # Times are rounded to a nanosecond, so a neighbour may seem to end just after this starts.
        ends = [end for end in ends if end > own.start + 0.01]
        placed.append((len(ends), own))
        ends.append(own.end)
    return placed


def bar(own: Slice, y: int, scale: float) -> str:
    x, width = MARGIN + own.start * scale, (own.end - own.start) * scale
    colour = COLOURS.get(own.category, "#dddddd")
    box = f'<rect x="{x:.1f}" y="{y}" width="{max(width - 0.5, 0.5):.1f}" height="{ROW - 2}"'
    label = f'<text x="{x + 2:.1f}" y="{y + 13}">{escape(own.name)}</text>'
    return f'{box} fill="{colour}"/>' + (label if len(own.name) * CHARACTER < width else "")


def main() -> None:
    events = json.load(sys.stdin)["traceEvents"]
    bands = {own["pid"]: own["args"]["name"] for own in events if own["name"] == "process_name"}
    timed = [own for own in events if own["ph"] == "X"]
    length = max(own["ts"] + own["dur"] for own in timed)
    scale, y, parts = (WIDTH - MARGIN - 10) / length, 25, []
    step = 1000 * max(1, round(length / 10_000))
    for time in range(0, int(length), step):
        parts.append(f'<text x="{MARGIN + time * scale:.0f}" y="14">{time // 1000} ms</text>')
    for process, name in bands.items():
        slices = [
            Slice(own["ts"], own["ts"] + own["dur"], own["name"], own["cat"])
            for own in timed
            if own["pid"] == process
        ]
        placed = nested(slices)
        parts.append(f'<text x="4" y="{y + 13}">{name}</text>')
        parts += [bar(own, y + ROW * depth, scale) for depth, own in placed]
        y += ROW * (1 + max(depth for depth, _ in placed)) + 10
    size = f'width="{WIDTH}" height="{y}"'
    print(
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="11">'
    )
    print(f'<rect {size} fill="white"/>', *parts, "</svg>", sep="\n")


if __name__ == "__main__":
    main()
