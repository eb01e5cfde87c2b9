"""Markdown tables, and their places in docs/performance.md."""

import os
import platform
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from stack.processes import ROOT

PAGE = ROOT / "docs" / "performance.md"


def figure(value: object) -> str:
    """A float gets three significant digits, or all of its whole ones."""
    if isinstance(value, float):
        return f"{value:,.{0 if value >= 99.95 else 1 if value >= 9.995 else 2}f}"
    return f"{value:,}" if isinstance(value, int) else str(value)


def table(heads: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    cells = [list(heads), *([figure(value) for value in row] for row in rows)]
    widths = [max(3, *map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    padded = ([cell.ljust(width) for cell, width in zip(row, widths, strict=True)] for row in cells)
    return "\n".join(f"| {' | '.join(row)} |" for row in padded)


def save(name: str, text: str) -> None:
    block = re.compile(rf"(?<=<!-- {name} -->\n).*?(?=<!-- end -->)", re.DOTALL)
    PAGE.write_text(block.sub(lambda _: f"{text}\n", PAGE.read_text(), count=1))


def size_name(size: int) -> str:
    return f"{size / 1e6:.0f} MB" if size >= 1e6 else f"{size / 1e3:.0f} KB" if size >= 1e3 else f"{size} B"


def hardware() -> str:
    processor = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[0]
    return f"Hardware: {processor}, {os.cpu_count()} cores, Linux {platform.release().split('-')[0]}."
