import warnings

import matplotlib.pyplot as plt

from mmlfit.plots.panel import plot_panel


def drawn(*titles):
    figure = plot_panel([(title, lambda ax: ax.plot([1, 2])) for title in titles], "Heading")
    with warnings.catch_warnings(action="error"):  # Matplotlib warns of a letter that it lacks.
        figure.canvas.draw()
    plt.close(figure)
    return figure


def test_long_like_titles_stay_apart_and_within_their_columns():
    for stem in "HOUSEHOLD GOODS " * 4, "HOUSEHOLD_GOODS_" * 20, "household goods " * 20:
        figure = drawn(f"{stem}$1", f"{stem}$2")
        assert [ax.get_title("left")[-3:] for ax in figure.axes] == [r"\$1", r"\$2"]
        left, right = (ax.get_tightbbox() for ax in figure.axes)
        assert left.x1 <= right.x0
        assert right.x1 <= figure.bbox.x1


def test_a_letter_that_the_usual_font_lacks_comes_from_another():
    assert drawn("shop ⌖").axes[0].get_title("left") == "shop ⌖"
