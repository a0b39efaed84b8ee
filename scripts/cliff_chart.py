"""Draws the output of the `cliffs` program, a panel for each dtype, and names the worst point.

Usage: cliff_chart.py < cliffs.csv > cliffs.svg
"""

import csv
import sys
from itertools import groupby

WIDTH, HEIGHT, MARGIN, LONGEST = 380, 220, 40, 24
COLOURS = {"first": "#0072b2", "last": "#d55e00", "middle": "#009e73"}
DASHES = {"dense": "none", "odd": "5 2", "offset": "1 2", "transposed": "8 2 1 2"}
TARGET = 3


def text(x: float, y: float, words: object, colour: str = "black") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" fill="{colour}">{words}</text>'


def panel(dtype: str, rows: list[dict[str, str]], top: int) -> list[str]:
    def across(log: int) -> float:
        return MARGIN + log * (WIDTH - MARGIN - 10) / LONGEST

    def up(ratio: float) -> float:
        return HEIGHT - MARGIN - ratio * (HEIGHT - MARGIN - 25) / top

    parts = [text(MARGIN, 15, f"{rows[0]['operation']} of {dtype}: time over floor")]
    for ratio in range(top + 1):
        colour = "#c00" if ratio == TARGET else "#ddd"
        parts.append(f'<path d="M{MARGIN} {up(ratio):.0f}H{WIDTH - 10}" stroke="{colour}"/>')
        parts.append(text(MARGIN - 18, up(ratio) + 4, ratio))
    parts += [text(across(log) - 5, up(0) + 14, log) for log in range(0, LONGEST + 1, 4)]
    parts.append(text(WIDTH / 3, up(0) + 29, "log2 of the reduced extent"))
    for (view, axis), line in groupby(rows, lambda row: (row["view"], row["axis"])):
        points = " ".join(
            f"{across(int(row['log2_reduced'])):.0f},{up(float(row['ratio'])):.0f}" for row in line
        )
        style = f'stroke="{COLOURS[axis]}" stroke-dasharray="{DASHES[view]}"'
        parts.append(f'<polyline points="{points}" fill="none" {style}/>')
    return parts


def main() -> None:
    rows = list(csv.DictReader(sys.stdin))
    worst = max(rows, key=lambda row: float(row["ratio"]))
    over = sum(float(row["ratio"]) > TARGET for row in rows)
    print(f"{over} of {len(rows)} are above {TARGET}; the worst is {worst}", file=sys.stderr)
    size = f'width="{2 * WIDTH}" height="{2 * HEIGHT + 25}"'
    print(
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="11">'
    )
    print(f'<rect {size} fill="white"/>')
    for index, (dtype, group) in enumerate(groupby(rows, lambda row: row["dtype"])):
        print(f'<g transform="translate({index % 2 * WIDTH} {index // 2 * HEIGHT})">')
        print(*panel(dtype, list(group), int(float(worst["ratio"])) + 1), "</g>", sep="\n")
    y = 2 * HEIGHT + 15
    for index, (axis, colour) in enumerate(COLOURS.items()):
        print(text(MARGIN + 75 * index, y, f"{axis} axis", colour))
    for index, (view, dashes) in enumerate(DASHES.items()):
        x = 320 + 100 * index
        print(f'<path d="M{x} {y - 4}h25" stroke="black" stroke-dasharray="{dashes}"/>')
        print(text(x + 30, y, view))
    print("</svg>")


if __name__ == "__main__":
    main()
