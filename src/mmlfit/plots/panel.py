"""A few series of a panel side by side, each under its name."""

import textwrap
from collections.abc import Callable, Sequence
from typing import Any

from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mmlfit.plots.style import INK, new_grid, plain

_TITLE_WIDTH, _TITLE_LINES = 48, 2  # In characters: what fits over one of two columns.
_TITLE_INCHES = 4.2  # A title of wider letters shrinks to this.


def plot_panel(drawings: Sequence[tuple[str, Callable[[Axes], Any]]], heading: str) -> Figure:
    """Draw each series, given its title and a function that draws it. They share one legend."""
    figure, axes = new_grid(len(drawings), heading)
    entries: dict[str, Any] = {}
    for ax, (title, draw) in zip(axes, drawings, strict=True):
        draw(ax)
        text = ax.set_title(_wrapped(title), loc="left", fontsize=10, color=INK)
        text.set_fontfamily(_fonts(title))
        inches = text.get_window_extent().width / figure.dpi
        text.set_fontsize(10 * _TITLE_INCHES / max(inches, _TITLE_INCHES))
        if own := ax.get_legend():
            entries |= dict(zip(*ax.get_legend_handles_labels()[::-1], strict=True))
            own.remove()
    columns = min(len(entries), 3 * min(len(drawings), 2))
    look: Any = {"loc": "outside lower center", "ncols": columns, "frameon": False, "fontsize": 9}
    figure.legend(entries.values(), entries, **look)
    return figure


def _wrapped(title: str) -> str:
    """A title that is too long loses its middle, since like names differ at one end."""
    line, most = " ".join(title.split()), _TITLE_WIDTH * _TITLE_LINES
    lines = textwrap.wrap(line, _TITLE_WIDTH)
    if len(lines) > _TITLE_LINES:
        line = line if len(line) <= most else f"{line[: most // 2 - 1]}…{line[-most // 2 :]}"
        lines = [line[:_TITLE_WIDTH], line[_TITLE_WIDTH:]]
    return "\n".join(map(plain, lines))


def _fonts(text: str) -> list[str]:
    """The usual font, then any others on this machine that are needed for the text's letters."""
    usual = font_manager.FontProperties()
    families = list(usual.get_family())
    lacking = set(map(ord, "".join(text.split()))) - _letters(font_manager.findfont(usual))
    for font in font_manager.fontManager.ttflist:
        if not lacking:
            break
        # That font draws a box for every letter.
        if "Last Resort" not in font.name and (found := lacking & _letters(font.fname)):
            families, lacking = [*families, font.name], lacking - found
    return families


def _letters(path: str) -> set[int]:
    try:
        return set(font_manager.get_font(path).get_charmap())
    except (OSError, RuntimeError):  # Matplotlib's list of fonts can be out of date.
        return set()
