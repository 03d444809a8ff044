# SPDX-License-Identifier: GPL-2.0
"""The speeds as a bar chart, and the sweep as a map of ratios, in SVG."""

from html import escape

from .rows import SWEEP_DEPTHS, SWEEP_PATTERNS, SWEEP_SIZES
from .table import Results

COLOURS = ("#0072b2", "#999999", "#e69f00", "#009e73", "#cc79a7", "#56b4e9")
LABELS, BARS, VALUES, LINE = 170, 480, 150, 14

# A cell of the sweep has the colour of the first bound that its ratio is below.
SHADES = ((1.0, "#f4a582"), (1.1, "#fde0c5"), (1.25, "#e8f1f7"), (1.5, "#bcdaea"),
          (float("inf"), "#86bcdb"))
CELL, MARGIN = 36, 44


def _svg(width: float, height: float, shapes: list[str]) -> str:
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}"',
                      '     font-family="sans-serif" font-size="11">',
                      '<rect width="100%" height="100%" fill="white"/>', *shapes, "</svg>\n"])


def _text(x: float, y: float, text: str) -> str:
    return f'<text x="{x:.0f}" y="{y + LINE - 3:.0f}">{escape(text)}</text>'


def _bar(x: float, y: float, width: float, number: int) -> str:
    return (f'<rect x="{x:.0f}" y="{y:.0f}" width="{width:.0f}" height="{LINE - 2}" '
            f'fill="{COLOURS[number % len(COLOURS)]}"/>')


def chart(results: Results) -> str:
    """The fastest subject of each row has a full bar."""
    rows = {name: {subject: figures for subject, figures in row.items() if "iops" in figures}
            for name, row in results.items()}
    subjects = list(dict.fromkeys(subject for row in rows.values() for subject in row))
    shapes = [_bar(LABELS, number * LINE, LINE, number) + _text(LABELS + 20, number * LINE, subject)
              for number, subject in enumerate(subjects)]
    y = len(subjects) * LINE
    for name, row in filter(lambda item: item[1], rows.items()):
        y += LINE
        shapes.append(_text(4, y, name))
        for subject, figures in row.items():
            width = BARS * figures["iops"] / max(other["iops"] for other in row.values())
            ratio = f", {figures['ratio']:.2f}x" if "ratio" in figures else ""
            shapes.append(_bar(LABELS, y, width, subjects.index(subject)) +
                          _text(LABELS + width + 4, y, f"{figures['iops']:,.0f} IOPS{ratio}"))
            y += LINE
    return _svg(LABELS + BARS + VALUES, y + LINE, shapes)


def _cell(x: float, y: float, ratio: float) -> list[str]:
    shade = next(shade for bound, shade in SHADES if round(ratio, 2) < bound)
    return [f'<rect x="{x}" y="{y}" width="{CELL - 1}" height="{LINE + 3}" fill="{shade}"/>',
            _text(x + 5, y + 2, f"{ratio:.2f}")]


def sweep(results: Results, subject: str) -> str:
    """A subject's ratios to mainline: a panel for each pattern, by size and by depth."""
    panel, row = CELL * len(SWEEP_DEPTHS) + LINE, LINE + 4
    shapes = [_text(4, (number + 2) * row + 2, size) for number, size in enumerate(SWEEP_SIZES)]
    for number, pattern in enumerate(SWEEP_PATTERNS):
        left = MARGIN + number * panel
        shapes.append(_text(left + 5, 4, f"{pattern}, at depth"))
        for column, depth in enumerate(SWEEP_DEPTHS):
            shapes.append(_text(left + column * CELL + 5, row + 2, str(depth)))
            for line, size in enumerate(SWEEP_SIZES):
                figures = results.get(f"{size}-{pattern}-qd{depth}", {}).get(subject, {})
                if "ratio" in figures:
                    shapes += _cell(left + column * CELL, (line + 2) * row, figures["ratio"])
    return _svg(MARGIN + len(SWEEP_PATTERNS) * panel, (len(SWEEP_SIZES) + 2) * row + 4, shapes)
