"""The parts of one message."""

from matplotlib.axes import Axes

from mmlfit.plots.style import BLUE, GREY, INK, ORANGE, get_axes, label, legend, plain


def plot_message(
    criterion: str,
    assertion: float,
    round_off: float,
    total: float,
    one_part: float,
    ax: Axes | None = None,
) -> Axes:
    """Draw a two-part message beside the one-part code.

    Both bars start at the data's own length under the stated model. That length depends on the
    data's units and can be negative, and it would dwarf the parts that differ.
    """
    ax = get_axes(ax, (7.5, 2.8))
    start = total - assertion - round_off
    ax.barh(0, assertion, 0.6, start, color=BLUE, label=f"assertion, {assertion:.2f}")
    ax.barh(0, round_off, 0.6, total - round_off, color=ORANGE, label=f"round-off, {round_off:.2f}")
    ax.barh(1, one_part - start, 0.6, start, color=GREY)
    ax.axvline(start, color=INK, linewidth=1, label=f"data given the model, {start:.2f}")
    for row, length in enumerate((total, one_part)):
        place = (max(length, start), row)
        ax.annotate(f"{length:.2f}", place, (4, 0), textcoords="offset points", va="center")

    ax.use_sticky_edges = False
    ax.margins(x=0.14)
    ax.set_ylim(1.5, -1.1)
    ax.set_yticks([0, 1], [plain(criterion), "one-part code"])
    ax.ticklabel_format(axis="x", useOffset=False)
    ax.grid(False)
    label(ax, "Length of the message", x="nats")
    legend(ax, loc="upper right", ncols=3, frameon=True, edgecolor="none", framealpha=1)
    return ax
