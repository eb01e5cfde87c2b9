"""The README's chart: a panel of bars for each figure."""

from collections.abc import Mapping, Sequence

from bench.report import figure

LABELS, PANEL, ROW, TOP = 150, 185, 26, 44


def draw(names: Sequence[str], panels: Mapping[str, Sequence[float]], caption: str) -> str:
    """The first name is ours. The background is painted, so that it reads on a dark page too."""
    width, height = LABELS + PANEL * len(panels), TOP + ROW * len(names) + 34
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}" role="img"'
        ' font-family="system-ui, sans-serif" font-size="13" fill="#1f2328">',
        f"<title>{caption}</title>",
        f'<rect width="{width}" height="{height}" rx="6" fill="#fff"/>',
        f'<text x="12" y="{height - 12}" font-size="11" fill="#59636e">{caption}</text>',
    ]
    parts += [f'<text x="12" y="{TOP + ROW * row + 14}">{name}</text>' for row, name in enumerate(names)]
    for column, (title, values) in enumerate(panels.items()):
        x = LABELS + PANEL * column
        parts.append(f'<text x="{x}" y="28" font-weight="600">{title}</text>')
        for row, value in enumerate(values):
            y, length = TOP + ROW * row, value / max(values) * (PANEL - 55)
            colour = "#afb8c1" if row else "#0969da"
            parts.append(f'<rect x="{x}" y="{y}" width="{length:.1f}" height="18" fill="{colour}"/>')
            parts.append(f'<text x="{x + length + 5:.1f}" y="{y + 14}">{figure(value)}</text>')
    return "\n".join([*parts, "</svg>\n"])
