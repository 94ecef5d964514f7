"""Writes figures as Markdown tables, and draws the chart."""

import math
from collections.abc import Sequence
from html import escape

from comparison import LANGUAGES, NO_SPIN, Cell

COLOURS = {"Python": "#3572a5", "Node": "#3c873a", "C": "#b5651d"}


def time(seconds: float) -> str:
    value, unit = (seconds * 1e6, "µs") if seconds < 1e-3 else (seconds * 1e3, "ms")
    return f"{value:.1f} {unit}" if value < 20 else f"{value:.0f} {unit}"


def table(head: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (head, ["---"] * len(head), *rows))


def cells(measured: Sequence[Cell], per_second: bool = False) -> str:
    def shown(cell: Cell, figure: float) -> str:
        if cell.is_memory:
            return f"{figure / 1e6:.0f} MB"
        return f"{round(1 / figure, -1):,.0f}/s" if per_second else time(figure)

    def row(cell: Cell) -> list[str]:
        peer = min(cell.peers, key=cell.peers.__getitem__)
        target = (
            ""
            if cell.target is None
            else f"{cell.target:g}" + (" (missed)" if cell.ratio < cell.target else "")
        )
        ratio = f"**{math.floor(cell.ratio * 10) / 10:.1f}**"
        figures = [shown(cell, cell.ours), f"{shown(cell, cell.peers[peer])} ({peer})", ratio, target]
        return [cell.work, cell.language, *figures, *([time(cell.floor) if cell.floor else ""] * has_floors)]

    has_floors = any(cell.floor for cell in measured)
    head = ["Work", "Language", "Ours", "Best peer", "Ratio", "Target", *["Floor"] * has_floors]
    return table(head, [row(cell) for cell in _by_work(measured)])


def costs(measured: Sequence[Cell]) -> str:
    """Each peer's figure is the lowest of any peer, so the two in a row may be different peers'."""

    def row(cell: Cell) -> list[str]:
        ours, calm, peers = cell.costs["ours"], cell.costs[NO_SPIN], [cell.costs[name] for name in cell.peers]
        cpu, p99 = min(peer.cpu for peer in peers), min(peer.p99 for peer in peers)
        own_cpu = time(ours.cpu) + " (more)" * (ours.cpu >= cpu)
        figures = [own_cpu, *map(time, (cpu, ours.p99, p99, calm.wall, calm.cpu))]
        return [cell.work, cell.language, *figures]

    head = [
        "Our CPU",
        "Best peer's",
        "Our 99th percentile",
        "Best peer's",
        "No spinning: time",
        "No spinning: CPU",
    ]
    return table(["Work", "Language", *head], [row(cell) for cell in _by_work(measured) if cell.costs])


def _by_work(measured: Sequence[Cell]) -> list[Cell]:
    order = list(dict.fromkeys(cell.work for cell in measured))
    return sorted(measured, key=lambda cell: (order.index(cell.work), LANGUAGES.index(cell.language)))


def chart(measured: Sequence[Cell]) -> str:
    """A bar for each ratio on a logarithmic axis, with a tick at its target."""
    left, per_doubling, bar = 290, 64, 14

    def x(ratio: float) -> float:
        return round(left + per_doubling * math.log2(min(max(ratio, 0.5), 64)), 1)

    def text(at: float, y: float, words: str, anchor: str = "start", fill: str = "#222") -> str:
        return f'<text x="{at}" y="{y}" text-anchor="{anchor}" fill="{fill}">{escape(words)}</text>'

    marks, y, work = [], 44, None
    for cell in _by_work(measured):
        if cell.work != work:
            y, work = y + 10, cell.work
            marks.append(text(10, y + 11, work))
        start, end = sorted((x(1), x(cell.ratio)))
        colour = COLOURS[cell.language]
        marks.append(
            f'<rect x="{start}" y="{y}" width="{round(end - start, 1)}" height="{bar - 2}" fill="{colour}"/>'
        )
        if cell.target:
            marks.append(f'<rect x="{x(cell.target) - 1}" y="{y - 1}" width="2" height="{bar}"/>')
        marks.append(
            text(
                max(end, x(cell.target or 1)) + 6,
                y + 10,
                f"{math.floor(cell.ratio * 10) / 10:.1f} {cell.language}",
                fill=colour,
            )
        )
        y += bar
    axis = [
        f'<path d="M{x(ratio)} 46V{y + 4}" stroke="#ddd"/>' + text(x(ratio), 40, f"{ratio}x", "middle")
        for ratio in (1, 2, 4, 8, 16, 32, 64)
    ]
    title = text(10, 18, "The best peer's time (or memory) divided by ours. A black tick marks the target.")
    body = "\n".join([title, *axis, *marks])
    size = f'width="770" height="{y + 14}"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">'
    return f'{opening}\n<rect {size} fill="#fff"/>\n{body}\n</svg>\n'
