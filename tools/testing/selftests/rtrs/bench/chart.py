# SPDX-License-Identifier: GPL-2.0
"""The speeds, as a bar chart in SVG."""

from html import escape

from .table import Results

COLOURS = ("#0072b2", "#999999", "#e69f00", "#009e73", "#cc79a7", "#56b4e9")
LABELS, BARS, VALUES, LINE = 170, 480, 150, 14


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
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" width="{LABELS + BARS + VALUES}" '
                      f'height="{y + LINE}" font-family="sans-serif" font-size="11">',
                      '<rect width="100%" height="100%" fill="white"/>', *shapes, "</svg>\n"])
