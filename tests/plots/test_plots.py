import matplotlib.pyplot as plt
import numpy as np
import pytest
from statsmodels.tsa.stattools import acf

from mmlfit.plots.forecast import plot_fan, plot_residuals, plot_roots
from mmlfit.plots.message import plot_message
from mmlfit.plots.style import thinned
from mmlfit.plots.weights import plot_weights


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def test_a_fan_spans_its_intervals_and_keeps_text_as_text():
    forecast = {"mean": [3, 4], "lo-80": [2, 2], "hi-80": [4, 6], "lo-95": [1, 0], "hi-95": [5, 8]}
    ax = plot_fan([1, 2, np.nan], forecast, title=r"$\nonsense$", y_label="US$ or A$^")
    ax.figure.canvas.draw()  # A formula would fail here.
    heights = [band.get_paths()[0].vertices[:, 1] for band in ax.collections]
    assert [(min(height), max(height)) for height in heights] == [(2, 6), (0, 8)]


def test_residuals_autocorrelations_agree_with_statsmodels():
    residuals = np.random.default_rng(0).normal(size=80)
    (bars,) = plot_residuals(residuals).axes[1].collections
    heights = [segment[1, 1] for segment in bars.get_segments()]
    np.testing.assert_allclose(heights, acf(residuals, nlags=20)[1:])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("residuals", [[0.0] * 9, [np.nan, 1.0], [np.nan]])
def test_degenerate_residuals_still_draw(residuals):
    assert len(plot_residuals(residuals).axes) == 3


def test_roots_are_where_they_belong():
    ax = plot_roots(np.array([[0.5 + 0.25j], *[[0.4j]] * 7]), np.empty((8, 0)))
    assert ax.lines[-1].get_xydata().tolist() == [[0.5, 0.25]]
    assert ax.collections[0].get_offsets().tolist() == [[0, 0.4]] * 7


def test_weights_beyond_the_top_are_summed():
    ax = plot_weights(list("abcde"), [0.1, 0.5, 0.05, 0.3, 0.05], top=2)
    assert [label.get_text() for label in ax.get_yticklabels()] == ["b", "d", "3 others"]
    assert [bar.get_width() for bar in ax.patches] == pytest.approx([0.5, 0.3, 0.2])


def test_the_bars_of_a_message_end_at_its_lengths():
    bars = plot_message("MML08", 5, 1, -20, -21).patches
    assert [bar.get_x() + bar.get_width() for bar in bars] == [-21, -20, -21]


def test_thinning_keeps_the_extremes():
    values = np.random.default_rng(0).normal(size=100_003)
    kept = thinned(values)
    assert len(kept) < 5000
    assert {0, values.argmin(), values.argmax(), len(values) - 1} <= set(kept)
