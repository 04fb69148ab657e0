"""The lengths of networks, by their size."""

from matplotlib.axes import Axes

from mmlfit.plots.regression import Scored, mark_shortest
from mmlfit.plots.style import BLUE, GREY, ORANGE, get_axes, label, legend

_DEPTHS = (("no hidden layer", GREY, "D"), ("one layer", BLUE, "o"), ("two layers", ORANGE, "s"))


def plot_sizes(candidates: Scored, ax: Axes | None = None) -> Axes:
    """Draw how far each network's score is behind the best, with its numerical error."""
    ax, best = get_axes(ax), candidates[0]
    for depth, (name, colour, marker) in enumerate(_DEPTHS):
        group = [one for one in candidates if len(one["hidden_layer_sizes"]) == depth]
        if group:
            units = [sum(one["hidden_layer_sizes"]) for one in group]
            behind = [one["score"] - best["score"] for one in group]
            errors = [one["error"] for one in group]
            ax.errorbar(units, behind, errors, fmt=marker, color=colour, linewidth=0.8, label=name)
    mark_shortest(ax, sum(best["hidden_layer_sizes"]), 0)
    ax.set_yscale("symlog", linthresh=10)
    ax.yaxis.set_major_formatter("{x:,.0f}")
    ax.locator_params(axis="x", integer=True)
    title = f"Length by size; the shortest is {best['name']}"
    label(ax, title, x="hidden units", y="score above the shortest (nats)")
    legend(ax)
    return ax
