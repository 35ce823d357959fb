"""Draws times against message size, and the speed-ups of rows, as SVG on logarithmic axes."""

import math
from dataclasses import dataclass
from html import escape

Curve = dict[int, float]  # Microseconds by bytes.

WIDTH, HEIGHT, LEFT, TOP, RIGHT, BOTTOM = 300, 300, 52, 56, 24, 30
# The first is ours. People who confuse red and green can still tell these apart.
COLOURS = ["#d55e00", "#0072b2", "#56b4e9", "#009e73", "#cc79a7", "#777777"]
SIZE_TICKS = [1, 1 << 5, 1 << 10, 1 << 15, 1 << 20, 1 << 25]


@dataclass(frozen=True)
class Panel:
    title: str
    curves: dict[str, Curve]


def size_name(size: int) -> str:
    power = min(2, (size.bit_length() - 1) // 10)
    return f"{size / 1024**power:g} {['B', 'KiB', 'MiB'][power]}"


def draw(panels: list[Panel]) -> str:
    names = list(dict.fromkeys(name for panel in panels for name in panel.curves))
    colours = dict(zip(names, COLOURS))
    step = LEFT + WIDTH + RIGHT
    width, height = step * len(panels), TOP + HEIGHT + BOTTOM
    lines = opening(width, height)
    for index, name in enumerate(names):
        lines.append(f'<text x="{LEFT + 150 * index}" y="20" fill="{colours[name]}">━ {escape(name)}</text>')
    for index, panel in enumerate(panels):
        lines += [f'<g transform="translate({LEFT + step * index} {TOP})">', *draw_panel(panel, colours), "</g>"]
    return "\n".join([*lines, "</svg>\n"])


def draw_panel(panel: Panel, colours: dict[str, str]) -> list[str]:
    points = [point for curve in panel.curves.values() for point in curve.items()]
    largest = max(size for size, _ in points)
    low = math.floor(math.log10(min(time for _, time in points)))
    high = math.floor(math.log10(max(time for _, time in points))) + 1

    def x(size: int) -> str:
        return f"{WIDTH * math.log2(size) / math.log2(largest):.1f}"

    def y(time: float) -> str:
        return f"{HEIGHT * (high - math.log10(time)) / (high - low):.1f}"

    lines = [f'<text y="-12" font-weight="bold">{escape(panel.title)}</text>']
    for power in range(low, high + 1):
        label = f"{10 ** (power % 3)} {['ns', 'µs', 'ms', 's'][power // 3 + 1]}"
        lines.append(f'<path d="M0 {y(10.0**power)}h{WIDTH}" stroke="#ddd"/>')
        lines.append(f'<text x="-6" y="{y(10.0**power)}" dy="4" text-anchor="end">{label}</text>')
    for size in (size for size in SIZE_TICKS if size <= largest):
        lines.append(f'<path d="M{x(size)} 0v{HEIGHT}" stroke="#ddd"/>')
        lines.append(f'<text x="{x(size)}" y="{HEIGHT + 18}" text-anchor="middle">{size_name(size)}</text>')
    for name, curve in reversed(panel.curves.items()):
        path = " ".join(f"{x(size)},{y(time)}" for size, time in sorted(curve.items()))
        thickness = 2.5 if colours[name] == COLOURS[0] else 1.2
        lines.append(f'<polyline points="{path}" fill="none" stroke="{colours[name]}" stroke-width="{thickness}"/>')
    return lines


def draw_speedups(groups: dict[str, dict[str, float]]) -> str:
    """A line for each group, with a dot for each row. A row beyond the axis lies at its end."""
    left, width, step, lowest, highest = 130, 640, 22, -3, 5
    height = step * (len(groups) + 1)

    def x(speedup: float) -> str:
        return f"{left + width * (min(max(math.log2(speedup), lowest), highest) - lowest) / (highest - lowest):.1f}"

    lines = opening(left + width + RIGHT, height + 2 * step)
    for speedup in (2.0**power for power in range(lowest, highest + 1)):
        lines.append(f'<path d="M{x(speedup)} 8v{height - 14}" stroke="{"#555" if speedup == 1 else "#ddd"}"/>')
        lines.append(f'<text x="{x(speedup)}" y="{height + 10}" text-anchor="middle">{speedup:g}</text>')
    lines.append(f'<text x="{x(1)}" y="{height + 30}" text-anchor="middle">The best peer\'s time over ours</text>')
    for index, (name, rows) in enumerate(groups.items(), 1):
        lines.append(f'<text x="{left - 10}" y="{step * index}" dy="4" text-anchor="end">{escape(name)}</text>')
        for row, speedup in rows.items():
            dot = f'cx="{x(speedup)}" cy="{step * index}" r="4" fill="{COLOURS[speedup >= 1]}" fill-opacity="0.6"'
            lines.append(f"<circle {dot}><title>{escape(row)}: {speedup:.2f}</title></circle>")
    return "\n".join([*lines, "</svg>\n"])


def opening(width: int, height: int) -> list[str]:
    return [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" font-family="sans-serif">',
        "<style>text { font-size: 12px }</style>",
        f'<rect width="{width}" height="{height}" fill="white"/>',
    ]
